cmake_minimum_required(VERSION 3.21)
project(sample VERSION 0.1.0 LANGUAGES C)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

set(TENON_GIT_URL "" CACHE STRING "Build Tenon from this repository, in place of an installed one")
set(TENON_GIT_TAG main CACHE STRING "The branch, tag or commit to fetch")
if(TENON_GIT_URL)
  include(FetchContent)
  FetchContent_Declare(Tenon GIT_REPOSITORY ${TENON_GIT_URL} GIT_TAG ${TENON_GIT_TAG})
  FetchContent_MakeAvailable(Tenon)
else()
  # Without a prefix of its own, the plugin is installed into Tenon's.
  if(CMAKE_INSTALL_PREFIX_INITIALIZED_TO_DEFAULT)
    set(CMAKE_INSTALL_PREFIX "" CACHE PATH "Where to install" FORCE)
  endif()
  find_package(Tenon REQUIRED)
endif()

file(GLOB sources CONFIGURE_DEPENDS *.c)
tenon_add_plugin(sample SOURCES ${sources})
# Quantized results are exact only if the compiler fuses no multiplication and addition.
target_compile_options(tenon-sample PRIVATE -ffp-contract=off)

tenon_install_plugin(sample)
set(CPACK_PACKAGE_CONTACT "Your Name <you@example.com>")
tenon_package_plugin(sample)
