file(GLOB sources CONFIGURE_DEPENDS *.c)
tenon_add_plugin(tflite DIRECTORY ${TENON_PLUGIN_DIRECTORY} SOURCES ${sources})
