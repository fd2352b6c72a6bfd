add_library(tenon-headers INTERFACE)
target_include_directories(tenon-headers INTERFACE
                           $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)

find_package(Threads REQUIRED)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
# These run seldom, or their time goes to system calls, plugins and the builder. So they are
# compiled for size.
file(GLOB cold CONFIGURE_DEPENDS device/*.c registry/*.c ops/lowerings/*.c ops/rules/*.c
     ops/steps/*.c graph/patterns/*.c)
list(APPEND cold base/cpus.c compile/pins.c compile/ratings.c
     graph/carry.c graph/deserialise.c graph/serialise.c
     graph/sizes/algebra.c graph/sizes/elements.c graph/sizes/prediction.c
     run/bytecode.c run/carried_state.c run/carries.c run/cell.c run/inheritance.c run/measure.c
     run/model.c run/observers.c run/programs.c run/rate.c run/stopwatch.c)
list(APPEND cold compile/costing.c compile/description.c compile/factories.c compile/fallbacks.c
     compile/layouts.c compile/pattern_filter.c compile/routing.c compile/specialisation.c
     run/buffers.c run/compiled.c run/dry_run.c run/stage.c store/store.c store/user_cache.c)
list(APPEND cold base/file_set.c base/mapping.c base/regular_file.c base/thread.c
     compile/estimates.c compile/placement.c compile/starting.c
     graph/fuse.c graph/transposes.c ops/einsum_equation.c)
set_source_files_properties(${cold} PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-Os>)
add_library(tenon SHARED ${sources})
add_library(Tenon::tenon ALIAS tenon)
target_include_directories(tenon PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(tenon PRIVATE TN_VERSION="${PROJECT_VERSION}")
# Calls go through the GOT, so the library has no PLT.
target_compile_options(tenon PRIVATE -fno-plt)
target_link_libraries(tenon PUBLIC tenon-headers PRIVATE m ${CMAKE_DL_LIBS} Threads::Threads)
set_target_properties(tenon PROPERTIES VERSION ${PROJECT_VERSION}
                                       SOVERSION ${PROJECT_VERSION_MAJOR})

add_library(tenon-static STATIC $<TARGET_OBJECTS:tenon>)
add_library(Tenon::static ALIAS tenon-static)
add_dependencies(tenon-static tenon)
target_link_libraries(tenon-static PUBLIC tenon-headers m ${CMAKE_DL_LIBS} Threads::Threads)
set_target_properties(tenon-static PROPERTIES OUTPUT_NAME tenon LINKER_LANGUAGE C)
