find_package(Threads REQUIRED)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_library(tenon-conformance STATIC ${sources})
target_include_directories(tenon-conformance PRIVATE ${CMAKE_CURRENT_SOURCE_DIR}
                                             INTERFACE ${CMAKE_CURRENT_SOURCE_DIR}/..)
target_link_libraries(tenon-conformance PUBLIC tenon tenon-common tenon-standalone-host
                                        PRIVATE tenon-kit Threads::Threads ${CMAKE_DL_LIBS})
