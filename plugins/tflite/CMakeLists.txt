file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
tenon_add_plugin(tflite DIRECTORY ${TENON_PLUGIN_DIRECTORY} SOURCES ${sources})
target_include_directories(tenon-tflite PRIVATE .)
target_link_libraries(tenon-tflite PRIVATE tenon-reading)
