# vulkan_compile_kernel(SOURCE OUT_FILE [INCLUDES]): compiles a kernel into a C file of the current
# binary folder. INCLUDES is a folder that is searched before shaders/.
function(vulkan_compile_kernel source out_file)
  get_filename_component(name ${source} NAME_WE)
  get_property(glslc GLOBAL PROPERTY TENON_VULKAN_GLSLC)
  set(output ${CMAKE_CURRENT_BINARY_DIR}/kernel_${name}.c)
  set(script ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/CompileKernel.cmake)
  add_custom_command(OUTPUT ${output} DEPENDS ${source} ${script} DEPFILE ${output}.d
    COMMENT "Compiling ${name}.gpu to SPIR-V" VERBATIM
    COMMAND ${CMAKE_COMMAND} -DGLSLC=${glslc} -DSOURCE=${source} -DOUTPUT=${output}
            -DINCLUDES=${ARGN} -P ${script})
  set(${out_file} ${output} PARENT_SCOPE)
endfunction()

# Whether GLSLC, and the Vulkan headers in the folders INCLUDES, know cooperative matrices.
function(vulkan_knows_matrices glslc includes out_result)
  set(probe ${CMAKE_CURRENT_BINARY_DIR}/probe.comp)
  file(WRITE ${probe} "#version 450\n#extension GL_KHR_cooperative_matrix : require\nvoid main() {}\n")
  execute_process(COMMAND ${glslc} --target-env=vulkan1.1 -o ${probe}.spv ${probe}
                  RESULT_VARIABLE failed OUTPUT_QUIET ERROR_QUIET)
  find_file(header vulkan/vulkan_core.h HINTS ${includes} NO_CACHE)
  if(header)
    file(STRINGS ${header} extension REGEX "^#define VK_KHR_cooperative_matrix ")
  endif()
  if(extension AND NOT failed)
    set(${out_result} TRUE PARENT_SCOPE)
  else()
    set(${out_result} FALSE PARENT_SCOPE)
  endif()
endfunction()
