cmake_minimum_required(VERSION 3.21)
project(Tenon VERSION 1.0.0 LANGUAGES C
        DESCRIPTION "Neural-network inference on backends that load as plugins")

option(TENON_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(TENON_WERROR "Treat warnings as errors" OFF)
set(TENON_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

include(GNUInstallDirs)
include(cmake/Compiler.cmake)
include(sdk/cmake/TenonPlugin.cmake)
find_package(PkgConfig)

# The build tree has the installed layout, so that plugins are discovered in the same way.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(TENON_PLUGIN_DIRECTORY ${PROJECT_BINARY_DIR}/lib/tenon)
set(TENON_EXAMPLE_DIRECTORY ${PROJECT_BINARY_DIR}/lib/tenon-examples)

# Adds each folder here that has a CMakeLists.txt.
function(tenon_add_subdirectories)
  file(GLOB lists CONFIGURE_DEPENDS */CMakeLists.txt)
  foreach(list IN LISTS lists)
    get_filename_component(directory ${list} DIRECTORY)
    add_subdirectory(${directory})
  endforeach()
endfunction()

add_subdirectory(core)
add_subdirectory(sdk)
add_subdirectory(plugins)
include(cmake/InstallBoard.cmake)
include(cmake/Install.cmake)

if(TENON_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
