if(PKG_CONFIG_FOUND)
  pkg_check_modules(VULKAN QUIET IMPORTED_TARGET GLOBAL vulkan>=1.2.190)
endif()
set(TENON_VULKAN_SDK "" CACHE PATH "A folder whose bin/glslc and Vulkan headers replace the system's")
find_program(TENON_GLSLC glslc)
set(glslc ${TENON_GLSLC})
set(headers "")
if(TENON_VULKAN_SDK AND EXISTS ${TENON_VULKAN_SDK}/bin/glslc)
  set(glslc ${TENON_VULKAN_SDK}/bin/glslc)
  set(headers ${TENON_VULKAN_SDK}/include)
endif()
if(NOT VULKAN_FOUND OR NOT glslc)
  message(STATUS "Leaving out the vulkan plugin: it needs libvulkan-dev and glslc")
  return()
endif()

include(Kernels.cmake)
set_property(GLOBAL PROPERTY TENON_VULKAN_GLSLC ${glslc})
vulkan_knows_matrices(${glslc} "${headers};${VULKAN_INCLUDE_DIRS}" has_matrices)
if(NOT has_matrices)
  message(STATUS "Leaving out vulkan's matrix kernels: they need a glslc and headers that know "
                 "VK_KHR_cooperative_matrix. Name their folder in TENON_VULKAN_SDK")
endif()

set(generated "")
set(declarations "")
set(table "")
file(GLOB kernels CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/plugins/common/gpu/kernels/*.gpu)
foreach(kernel IN LISTS kernels)
  file(STRINGS ${kernel} wants_matrices REGEX "^#define WANTS_MATRIX")
  if(wants_matrices AND NOT has_matrices)
    continue()
  elseif(wants_matrices)
    set_property(GLOBAL APPEND PROPERTY TENON_VULKAN_MATRIX_KERNELS ${kernel})
  endif()
  get_filename_component(name ${kernel} NAME_WE)
  vulkan_compile_kernel(${kernel} output)
  list(APPEND generated ${output})
  string(APPEND declarations "extern const vulkan_kernel vulkan_kernel_${name};\n")
  string(APPEND table "    &vulkan_kernel_${name},\n")
endforeach()

set(tuning "")
file(GLOB tuning_files CONFIGURE_DEPENDS tuning/*)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${tuning_files})
foreach(path IN LISTS tuning_files)
  file(READ ${path} digits HEX)
  string(REGEX REPLACE ".." "\\\\x\\0" escaped "${digits}")
  string(APPEND tuning "${escaped}")
endforeach()

file(CONFIGURE OUTPUT shaders.c @ONLY CONTENT [[
#include "shaders.h"
@declarations@
const vulkan_kernel* const vulkan_kernels[] = {
@table@    NULL};
const char vulkan_shipped_tuning[] = "@tuning@";
]])

file(GLOB sources CONFIGURE_DEPENDS *.c spirv/*.c)
tenon_add_plugin(vulkan DIRECTORY ${TENON_PLUGIN_DIRECTORY}
                 SOURCES ${sources} ${generated} ${CMAKE_CURRENT_BINARY_DIR}/shaders.c)
target_include_directories(tenon-vulkan PRIVATE .)
target_link_libraries(tenon-vulkan PRIVATE tenon-gpu PkgConfig::VULKAN)
target_include_directories(tenon-vulkan SYSTEM PRIVATE ${headers})
if(has_matrices)
  target_compile_definitions(tenon-vulkan PRIVATE VULKAN_HAS_MATRICES)
endif()
