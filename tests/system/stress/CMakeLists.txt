find_package(Threads REQUIRED)

add_library(tenon-stress-support STATIC support/resources.c support/session.c)
target_include_directories(tenon-stress-support PUBLIC support)
target_link_libraries(tenon-stress-support PUBLIC tenon Threads::Threads m)

foreach(program allocations endurance threads)
  add_executable(stress_${program} ${program}.c)
  target_link_libraries(stress_${program} PRIVATE tenon-stress-support tenon-test-support)
  set_target_properties(stress_${program} PROPERTIES
                        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
  tenon_add_python_test(stress_${program} test_${program}.py)
endforeach()

set(host ref)
foreach(candidate avx neon)
  if(TARGET tenon-${candidate})
    set(host ${candidate})
  endif()
endforeach()

foreach(name builds sharing splits)
  tenon_add_c_test(stress_${name} SOURCES ${name}.c LIBRARIES tenon-test-support ${CMAKE_DL_LIBS})
  target_compile_definitions(test_stress_${name} PRIVATE NPU="$<TARGET_FILE:tenon-npu>"
                                                         HOST_BACKEND="${host}")
  add_dependencies(test_stress_${name} tenon-npu tenon-ref tenon-${host})
endforeach()

# All that the tests of threads need, for a build with ThreadSanitizer.
add_custom_target(thread-tests)
add_dependencies(thread-tests stress_threads test_stress_sharing test_core_contexts test_core_pool
                              test_isolate_cancellation tenon-tflite)
if(TARGET tenon-onnx)
  add_dependencies(thread-tests tenon-onnx)
endif()

# All that the tests of failed allocations need, for a build without memory pools.
add_custom_target(allocation-tests)
add_dependencies(allocation-tests stress_allocations)
foreach(part cli host ref ${host} npu isolate tflite onnx cl vulkan)
  if(TARGET tenon-${part})
    add_dependencies(allocation-tests tenon-${part})
  endif()
endforeach()
