find_package(Threads REQUIRED)
file(GLOB sources CONFIGURE_DEPENDS *.c)
tenon_add_plugin(npu DIRECTORY ${TENON_EXAMPLE_DIRECTORY} SOURCES ${sources})
target_link_libraries(tenon-npu PRIVATE Threads::Threads)
