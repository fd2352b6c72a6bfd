file(GLOB sources CONFIGURE_DEPENDS *.c)
tenon_add_plugin(ref DIRECTORY ${TENON_PLUGIN_DIRECTORY} SOURCES ${sources})
target_link_libraries(tenon-ref PRIVATE tenon-scalar)
