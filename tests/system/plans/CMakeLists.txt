# "ane" poses as an accelerator over the reference backend, and "faulty" spoils the best host one.
set(fast tenon-ref)
foreach(candidate tenon-avx tenon-neon)
  if(TARGET ${candidate})
    set(fast ${candidate})
  endif()
endforeach()
set(ids ane faulty)
set(inners tenon-ref ${fast})
foreach(id inner IN ZIP_LISTS ids inners)
  tenon_add_plugin(proxy-${id} DIRECTORY ${CMAKE_CURRENT_BINARY_DIR} SOURCES proxy.c)
  target_compile_definitions(tenon-proxy-${id} PRIVATE PROXY_ID="${id}"
                                                       PROXY_OF="$<TARGET_FILE:${inner}>")
  target_link_libraries(tenon-proxy-${id} PRIVATE ${CMAKE_DL_LIBS})
  add_dependencies(tenon-proxy-${id} ${inner})
endforeach()

tenon_add_python_test(plans .)
tenon_add_c_test(plans_measuring SOURCES measuring.c LIBRARIES tenon-test-support)
tenon_add_c_test(plans_rating SOURCES rating.c LIBRARIES tenon-test-support)
tenon_add_c_test(plans_observers SOURCES observers.c LIBRARIES tenon-test-support)

# libtenon hides the solver, so the test has its own copy.
set(core ${PROJECT_SOURCE_DIR}/core)
tenon_add_c_test(plans_optimality LIBRARIES tenon-test-support
                 SOURCES optimality.c ${core}/compile/solver.c ${core}/base/region.c ${core}/base/heap.c)
target_include_directories(test_plans_optimality PRIVATE ${core})
