if(PKG_CONFIG_FOUND)
  pkg_check_modules(OPENCL QUIET IMPORTED_TARGET GLOBAL OpenCL)
endif()
if(NOT OPENCL_FOUND)
  message(STATUS "Leaving out the cl plugin: it needs ocl-icd-opencl-dev")
  return()
endif()

get_filename_component(kernels ../common/gpu/kernels ABSOLUTE)
file(GLOB parts CONFIGURE_DEPENDS ${kernels}/* dialect.inc tuning/*)
set(embedded ${CMAKE_CURRENT_BINARY_DIR}/sources.c)
add_custom_command(OUTPUT ${embedded} DEPENDS ${parts} Embed.cmake VERBATIM
  COMMAND ${CMAKE_COMMAND} -DKERNELS=${kernels} -DOUTPUT=${embedded}
          -P ${CMAKE_CURRENT_SOURCE_DIR}/Embed.cmake)

file(GLOB sources CONFIGURE_DEPENDS *.c)
tenon_add_plugin(cl DIRECTORY ${TENON_PLUGIN_DIRECTORY} SOURCES ${sources} ${embedded})
target_include_directories(tenon-cl PRIVATE .)
target_link_libraries(tenon-cl PRIVATE tenon-gpu PkgConfig::OPENCL)
# The ICD loader cannot unload its drivers, so it must outlive the plugin.
target_link_options(tenon-cl PRIVATE LINKER:-z,nodelete)
