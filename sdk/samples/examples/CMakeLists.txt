# Builds on its own against an installed Tenon, and as a part of Tenon's tree.
cmake_minimum_required(VERSION 3.21)
project(TenonExamples C)
if(PROJECT_IS_TOP_LEVEL)
  find_package(Tenon REQUIRED)
endif()
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

foreach(name camera classify reload)
  add_executable(tenon-example-${name} ${name}.c)
  target_link_libraries(tenon-example-${name} PRIVATE Tenon::tenon)
endforeach()
target_compile_definitions(tenon-example-camera PRIVATE _GNU_SOURCE)

add_executable(tenon-example-linked_in linked_in.c)
target_link_libraries(tenon-example-linked_in PRIVATE Tenon::static Tenon::ref_static)
