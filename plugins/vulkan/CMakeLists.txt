if(PKG_CONFIG_FOUND)
  pkg_check_modules(VULKAN QUIET IMPORTED_TARGET GLOBAL vulkan>=1.2.190)
endif()
find_program(TENON_GLSLC glslc)
if(NOT VULKAN_FOUND OR NOT TENON_GLSLC)
  message(STATUS "Leaving out the vulkan plugin: it needs libvulkan-dev and glslc")
  return()
endif()

set(generated "")
set(declarations "")
set(table "")
file(GLOB kernels CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/plugins/common/gpu/kernels/*.gpu)
foreach(kernel IN LISTS kernels)
  get_filename_component(name ${kernel} NAME_WE)
  set(output ${CMAKE_CURRENT_BINARY_DIR}/kernel_${name}.c)
  add_custom_command(OUTPUT ${output} DEPENDS ${kernel} CompileKernel.cmake DEPFILE ${output}.d
    COMMENT "Compiling ${name}.gpu to SPIR-V" VERBATIM
    COMMAND ${CMAKE_COMMAND} -DGLSLC=${TENON_GLSLC} -DSOURCE=${kernel} -DOUTPUT=${output}
            -P ${CMAKE_CURRENT_SOURCE_DIR}/CompileKernel.cmake)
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
