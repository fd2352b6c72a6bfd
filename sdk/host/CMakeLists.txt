add_executable(tenon-host buffers.c lanes.c lifeline.c loader.c main.c server.c services.c
                          workloads.c)
target_link_libraries(tenon-host PRIVATE tenon-conformance tenon-standalone-host tenon-wire
                                         ${CMAKE_DL_LIBS})
install(TARGETS tenon-host RUNTIME DESTINATION ${CMAKE_INSTALL_BINDIR})
