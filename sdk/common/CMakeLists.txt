# What several of this tree's plugins and programs share. None of it is installed.
add_library(tenon-common STATIC spawn.c)
target_include_directories(tenon-common PUBLIC include)
target_link_libraries(tenon-common PUBLIC tenon-headers)
