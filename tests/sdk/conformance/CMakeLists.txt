file(GLOB sources CONFIGURE_DEPENDS faulty/*.c)
tenon_add_plugin(faulty DIRECTORY ${PROJECT_BINARY_DIR}/tests/sdk/conformance SOURCES ${sources})
tenon_add_plugin(coarse DIRECTORY ${PROJECT_BINARY_DIR}/tests/sdk/conformance SOURCES coarse.c)

tenon_add_python_test(conformance_precision test_precision.py)
tenon_add_plugin(blocked DIRECTORY ${PROJECT_BINARY_DIR}/tests/sdk/conformance
                 SOURCES ${PROJECT_SOURCE_DIR}/tests/core/support/blocked.c)

tenon_add_python_test(conformance_memory test_memory_extensions.py)
tenon_add_python_test(conformance_faults test_faults.py)
tenon_add_python_test(conformance_between test_between.py)
tenon_add_python_test(conformance_command test_command.py)
tenon_add_python_test(conformance_report test_report.py)
tenon_add_python_test(conformance_via test_via.py)
tenon_add_python_test(conformance_backends test_backends.py)
tenon_add_python_test(conformance_emulated test_emulated.py)

add_executable(list-cases list_cases.c)
target_link_libraries(list-cases PRIVATE tenon-conformance)
set_target_properties(list-cases PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
tenon_add_python_test(conformance_cases test_cases.py)
