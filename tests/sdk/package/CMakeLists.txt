tenon_add_c_test(npu_example SOURCES npu_example.c LIBRARIES tenon-test-support)
target_compile_definitions(test_npu_example PRIVATE NPU="$<TARGET_FILE:tenon-npu>")

tenon_add_python_test(sdk_primitives test_primitives.py)

# A sanitized package would need its users to be built with the sanitizers too.
if(NOT TENON_SANITIZE)
  tenon_add_python_test(sdk_package test_package.py)
  tenon_add_python_test(sdk_tutorial test_tutorial.py)
  tenon_add_python_test(sdk_shipping test_shipping.py)
  tenon_add_python_test(sdk_board test_board.py)
  tenon_add_python_test(sdk_cpp test_cpp.py)
  tenon_add_python_test(sdk_fetch_content test_fetch_content.py)
endif()
