add_executable(tflite-driver driver.c)
target_link_libraries(tflite-driver PRIVATE tenon)
set_target_properties(tflite-driver PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
tenon_add_plugin(tflite-attributes DIRECTORY ${PROJECT_BINARY_DIR}/tests/plugins/tflite
                 SOURCES attributes_plugin.c)
tenon_add_python_test(tflite .)
