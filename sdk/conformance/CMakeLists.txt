find_package(Threads REQUIRED)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_library(tenon-conformance STATIC ${sources})
target_include_directories(tenon-conformance PRIVATE ${CMAKE_CURRENT_SOURCE_DIR}
                                             INTERFACE ${CMAKE_CURRENT_SOURCE_DIR}/..)
target_link_libraries(tenon-conformance PUBLIC tenon tenon-common tenon-standalone-host
                                        PRIVATE tenon-kit Threads::Threads ${CMAKE_DL_LIBS})

# libtenon hides its SHA-256, so this library has a copy of that object.
set(sha256 ${PROJECT_SOURCE_DIR}/core/store/sha256.c)
target_sources(tenon-conformance PRIVATE ${sha256})
set_source_files_properties(identity.c ${sha256} PROPERTIES
                            INCLUDE_DIRECTORIES ${PROJECT_SOURCE_DIR}/core)
