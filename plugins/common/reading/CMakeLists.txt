# What the model readers share.
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(tenon-reading STATIC ${sources})
target_include_directories(tenon-reading PUBLIC .)
target_link_libraries(tenon-reading PUBLIC Tenon::kit)
