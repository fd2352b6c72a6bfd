add_library(tenon-headers INTERFACE)
target_include_directories(tenon-headers INTERFACE
                           $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)

find_package(Threads REQUIRED)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
# Their time goes to system calls, plugins and the builder, so they are compiled for size.
file(GLOB cold CONFIGURE_DEPENDS registry/*.c ops/lowerings/*.c graph/patterns/*.c)
set_source_files_properties(${cold} base/cpus.c compile/ratings.c run/inheritance.c run/measure.c
                            run/rate.c run/stopwatch.c
                            PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-Os>)
add_library(tenon SHARED ${sources})
add_library(Tenon::tenon ALIAS tenon)
target_include_directories(tenon PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(tenon PRIVATE TN_VERSION="${PROJECT_VERSION}")
target_link_libraries(tenon PUBLIC tenon-headers PRIVATE m ${CMAKE_DL_LIBS} Threads::Threads)
set_target_properties(tenon PROPERTIES VERSION ${PROJECT_VERSION}
                                       SOVERSION ${PROJECT_VERSION_MAJOR})

add_library(tenon-static STATIC $<TARGET_OBJECTS:tenon>)
add_library(Tenon::static ALIAS tenon-static)
add_dependencies(tenon-static tenon)
target_link_libraries(tenon-static PUBLIC tenon-headers m ${CMAKE_DL_LIBS} Threads::Threads)
set_target_properties(tenon-static PROPERTIES OUTPUT_NAME tenon LINKER_LANGUAGE C)
