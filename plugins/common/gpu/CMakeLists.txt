file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_library(tenon-gpu STATIC EXCLUDE_FROM_ALL ${sources})
target_include_directories(tenon-gpu PUBLIC .)
target_link_libraries(tenon-gpu PUBLIC tenon-common Tenon::kit)
