find_package(Threads REQUIRED)

add_library(tenon-test-support STATIC support/accelerator.c support/blocked.c support/fixture.c
                                      support/random_graph.c support/symbolic_graph.c)
target_include_directories(tenon-test-support PUBLIC support)
target_compile_definitions(tenon-test-support PUBLIC TEST_CACHE="${TENON_TEST_CACHE}")
target_link_libraries(tenon-test-support PUBLIC tenon tenon-kit PkgConfig::CMOCKA Threads::Threads)

foreach(name builder carry constants contexts demand devices failures fallback layouts masks memory
             model_files placement probing random_graphs random_sizes rewrites routines
             serialisation sizes starting)
  tenon_add_c_test(core_${name} SOURCES ${name}.c LIBRARIES tenon-test-support)
endforeach()

tenon_add_c_test(core_device_buffers SOURCES device_buffers.c
                 LIBRARIES tenon-test-support ${CMAKE_DL_LIBS})
target_compile_definitions(test_core_device_buffers PRIVATE NPU="$<TARGET_FILE:tenon-npu>")

# libtenon hides these, so the test has its own copies.
set(core ${PROJECT_SOURCE_DIR}/core)
tenon_add_c_test(core_store SOURCES store.c ${core}/store/store.c ${core}/store/sha256.c
                 ${core}/base/byte_buffer.c ${core}/base/heap.c ${core}/base/mapping.c
                 ${core}/base/regular_file.c
                 LIBRARIES Threads::Threads)
tenon_add_c_test(core_pool SOURCES pool.c ${core}/run/pool.c ${core}/base/heap.c
                 ${core}/base/cpus.c ${core}/base/fork.c ${core}/base/thread.c
                 LIBRARIES Threads::Threads)
tenon_add_c_test(core_cpus SOURCES cpus.c ${core}/base/cpus.c LIBRARIES tenon-test-support)
target_include_directories(test_core_cpus PRIVATE ${core})
tenon_add_c_test(core_spans SOURCES spans.c ${core}/run/spans.c LIBRARIES tenon-test-support)
target_include_directories(test_core_spans PRIVATE ${core})
tenon_add_c_test(core_slab SOURCES slab.c ${core}/base/slab.c ${core}/base/heap.c
                 LIBRARIES tenon-test-support)
target_include_directories(test_core_slab PRIVATE ${core})
target_include_directories(test_core_store PRIVATE ${core})
target_compile_definitions(test_core_store PRIVATE
                           SAMPLES="${PROJECT_SOURCE_DIR}/tests/abi/1.0/formats")
target_include_directories(test_core_pool PRIVATE ${core})

# One small plugin, built soundly and with each fault that the loader must diagnose.
set(plugins ${CMAKE_CURRENT_BINARY_DIR}/plugins)
add_library(tenon-test-absent SHARED support/absent_library.c)
set_target_properties(tenon-test-absent PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${plugins}/hidden)
tenon_add_c_test(core_registry SOURCES registry.c LIBRARIES tenon-test-support)
target_compile_definitions(test_core_registry PRIVATE PLUGINS="${plugins}")
foreach(variant first second other_major newer_minor no_entry short_struct needs_library)
  tenon_add_plugin(test-${variant} DIRECTORY ${plugins} SOURCES support/offset_plugin.c)
  string(TOUPPER ${variant} macro)
  target_compile_definitions(tenon-test-${variant} PRIVATE ${macro})
  add_dependencies(test_core_registry tenon-test-${variant})
endforeach()
target_link_libraries(tenon-test-needs_library PRIVATE tenon-test-absent)
set_target_properties(tenon-test-needs_library PROPERTIES SKIP_BUILD_RPATH ON)

# A plugin that finds its driver's library beside it, and a later build of that library.
tenon_add_plugin(test-with_driver DIRECTORY ${plugins} SOURCES support/offset_plugin.c)
target_compile_definitions(tenon-test-with_driver PRIVATE NEEDS_LIBRARY)
target_link_libraries(tenon-test-with_driver PRIVATE tenon-test-absent)
set_target_properties(tenon-test-with_driver PROPERTIES BUILD_WITH_INSTALL_RPATH ON
                                                        INSTALL_RPATH $ORIGIN)
add_library(tenon-test-rebuilt SHARED support/absent_library.c)
target_compile_definitions(tenon-test-rebuilt PRIVATE REBUILT)
set_target_properties(tenon-test-rebuilt PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${plugins}/hidden
                                                    NO_SONAME ON)
add_dependencies(test_core_registry tenon-test-with_driver tenon-test-rebuilt)

add_subdirectory(ops)
