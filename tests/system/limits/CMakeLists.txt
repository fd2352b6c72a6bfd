tenon_add_c_test(limits_api SOURCES api.c LIBRARIES tenon-test-support)
add_dependencies(test_limits_api tenon-ref)
tenon_add_python_test(limits_files .)
