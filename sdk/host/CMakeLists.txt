add_executable(tenon-host main.c)
target_link_libraries(tenon-host PRIVATE tenon-conformance)
install(TARGETS tenon-host RUNTIME DESTINATION ${CMAKE_INSTALL_BINDIR})
