file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_library(tenon-kit STATIC ${sources})
add_library(Tenon::kit ALIAS tenon-kit)
target_include_directories(tenon-kit PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
# Only its inline code, since the kit is installed and that library is not.
target_include_directories(tenon-kit PRIVATE ../common/include)
target_link_libraries(tenon-kit PUBLIC tenon-headers m)

# ref and the CPU backends also use the parts of the kit's kernels, as "scalar/NAME.h".
add_library(tenon-scalar INTERFACE)
target_include_directories(tenon-scalar INTERFACE .)
target_link_libraries(tenon-scalar INTERFACE tenon-kit)
