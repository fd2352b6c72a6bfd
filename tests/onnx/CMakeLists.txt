if(TARGET tenon-onnx)
  tenon_add_plugin(test-onnx-custom DIRECTORY ${CMAKE_CURRENT_BINARY_DIR} SOURCES custom_op.c)
  tenon_add_python_test(onnx .)
endif()
