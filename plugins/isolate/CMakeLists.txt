# What the plugin and tenon-host both speak.
add_library(tenon-wire STATIC wire/channel.c wire/graphs.c wire/packet.c)
target_include_directories(tenon-wire PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(tenon-wire PUBLIC tenon-headers)

tenon_add_plugin(isolate DIRECTORY ${TENON_PLUGIN_DIRECTORY}
                 SOURCES child.c connection.c device.c launch.c memory.c proxy.c queue.c services.c
                         trial.c workload.c)
target_link_libraries(tenon-isolate PRIVATE tenon-common tenon-wire ${CMAKE_DL_LIBS})
file(RELATIVE_PATH to_programs ${CMAKE_INSTALL_FULL_LIBDIR}/tenon ${CMAKE_INSTALL_FULL_BINDIR})
target_compile_definitions(tenon-isolate PRIVATE TO_PROGRAMS="${to_programs}")
add_dependencies(tenon-isolate tenon-host)
