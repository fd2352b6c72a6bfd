tenon_add_python_test(abi .)

set(core ${PROJECT_SOURCE_DIR}/core)
tenon_add_c_test(abi_structs SOURCES structs.c LIBRARIES tenon-test-support)
tenon_add_c_test(abi_misuse SOURCES misuse.c LIBRARIES tenon-test-support)
# libtenon hides the rule, so the test has its own copy.
tenon_add_c_test(abi_later_nodes SOURCES later_nodes.c ${core}/ops/versions.c ${core}/base/sized.c
                 LIBRARIES tenon-test-support)
target_include_directories(test_abi_later_nodes PRIVATE ${core})

# The tests build these against several sets of headers. Here they get the project's warnings.
add_library(tenon-abi-programs OBJECT later_field.c 1.0/application.c 1.0/plugin.c)
target_link_libraries(tenon-abi-programs PRIVATE tenon-headers)
