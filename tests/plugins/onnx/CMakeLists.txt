if(NOT TARGET tenon-onnx)
  return()
endif()
tenon_add_plugin(test-onnx-custom DIRECTORY ${CMAKE_CURRENT_BINARY_DIR} SOURCES custom_op.c)

file(GLOB files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} test_*.py)
foreach(file IN LISTS files)
  string(REGEX REPLACE "^test_(.*)\\.py$" "onnx_\\1" name ${file})
  tenon_add_python_test(${name} ${file})
endforeach()
foreach(name blocks cell_functions cpu_resizing minilm packed_types random roi_align selection stages
             symbolic_sizes)
  tenon_preload_sanitizer(onnx_${name})
endforeach()
