tenon_add_plugin(brittle DIRECTORY ${CMAKE_CURRENT_BINARY_DIR} SOURCES brittle.c)

tenon_add_c_test(isolate_api SOURCES api.c LIBRARIES tenon-test-support)
target_compile_definitions(test_isolate_api PRIVATE BRITTLE="$<TARGET_FILE:tenon-brittle>"
                                                    REFERENCE="$<TARGET_FILE:tenon-ref>")
add_dependencies(test_isolate_api tenon-brittle tenon-isolate tenon-ref)

tenon_add_c_test(isolate_cancellation SOURCES cancellation.c LIBRARIES tenon-test-support)
add_dependencies(test_isolate_cancellation tenon-isolate)

tenon_add_c_test(isolate_forks SOURCES forks.c LIBRARIES tenon-test-support)
target_compile_definitions(test_isolate_forks PRIVATE BRITTLE="$<TARGET_FILE:tenon-brittle>"
                                                      NPU="$<TARGET_FILE:tenon-npu>")
add_dependencies(test_isolate_forks tenon-brittle tenon-isolate tenon-npu tenon-ref)

tenon_add_plugin(elastic DIRECTORY ${CMAKE_CURRENT_BINARY_DIR} SOURCES elastic.c)
tenon_add_c_test(isolate_sizes SOURCES sizes.c LIBRARIES tenon-test-support)
target_compile_definitions(test_isolate_sizes PRIVATE ELASTIC="$<TARGET_FILE:tenon-elastic>"
                                                      FAULTY="$<TARGET_FILE:tenon-faulty>")
add_dependencies(test_isolate_sizes tenon-elastic tenon-faulty tenon-isolate)

tenon_add_python_test(isolate .)
