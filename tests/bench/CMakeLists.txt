tenon_add_python_test(bench test_compare.py)

add_executable(bench_planning planning.c)
target_link_libraries(bench_planning PRIVATE tenon)
set_target_properties(bench_planning PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
