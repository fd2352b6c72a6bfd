# What several of this tree's plugins and programs share. None of it is installed.
add_library(tenon-common STATIC byte_sink.c spawn.c)
target_include_directories(tenon-common PUBLIC include)
target_link_libraries(tenon-common PUBLIC tenon-headers)

# Apart, because it links libtenon, which a plugin may not.
add_library(tenon-standalone-host STATIC standalone_host.c)
target_link_libraries(tenon-standalone-host PUBLIC tenon tenon-common)
