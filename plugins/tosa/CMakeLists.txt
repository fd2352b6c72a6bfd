file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
tenon_add_plugin(tosa DIRECTORY ${TENON_PLUGIN_DIRECTORY} SOURCES ${sources})
target_include_directories(tenon-tosa PRIVATE .)
target_link_libraries(tenon-tosa PRIVATE tenon-common)
