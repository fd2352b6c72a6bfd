# The algorithms, which are compiled once and for the baseline CPU. kernels/ is compiled for each
# level instead: see Levels.cmake.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "/cpu/kernels/")
add_library(tenon-cpu STATIC ${sources})
target_include_directories(tenon-cpu PUBLIC .)
target_link_libraries(tenon-cpu PUBLIC tenon-scalar Tenon::kit)
# Without this, GCC makes no vector code of a loop that selects among floats. No result changes.
set_source_files_properties(ops/suppression.c PROPERTIES COMPILE_OPTIONS -fno-trapping-math)
