# A script: compiles the kernel SOURCE with GLSLC, once for each subset of the abilities that it
# wants, and writes them all as the C file OUTPUT. A kernel that wants matrices always has them.
# INCLUDES may name a folder that is searched before shaders/.
get_filename_component(name ${SOURCE} NAME_WE)
get_filename_component(kernels ${SOURCE} DIRECTORY)
set(abilities HALF DOT SUBGROUPS INT64 MATRIX MATRIX_I8)  # In the order of their GPU_ bits.

set(wanted 0)
foreach(bit RANGE 5)
  list(GET abilities ${bit} ability)
  file(STRINGS ${SOURCE} wants REGEX "^#define WANTS_${ability}( |$)")
  if(wants)
    math(EXPR wanted "${wanted} | (1 << ${bit})")
  endif()
endforeach()

math(EXPR needed "${wanted} & (3 << 4)")
set(includes ${INCLUDES} ${CMAKE_CURRENT_LIST_DIR}/shaders ${kernels})
list(TRANSFORM includes PREPEND -I)

set(arrays "")
set(rows "")
set(dependencies "")
foreach(features RANGE ${wanted})
  math(EXPR unwanted "(${features} & ~${wanted}) | (${needed} & ~${features})")
  if(unwanted)
    continue()
  endif()
  set(definitions -DKERNEL_NAME=tenon_${name})
  foreach(bit RANGE 5)
    list(GET abilities ${bit} ability)
    math(EXPR has "(${features} >> ${bit}) & 1")
    list(APPEND definitions -DHAS_${ability}=${has})
  endforeach()
  set(part ${OUTPUT}.part)
  # Not optimised: that takes seconds a kernel, and spirv/prune.c relies on the plain form.
  execute_process(COMMAND_ERROR_IS_FATAL ANY
    COMMAND ${GLSLC} -fshader-stage=compute -std=450 --target-env=vulkan1.1 -Werror -mfmt=c
            ${includes} ${definitions}
            -MD -MF ${part}.d -MT ${OUTPUT} -o ${part} ${SOURCE})
  file(READ ${part} words)
  file(READ ${part}.d read)
  file(REMOVE ${part} ${part}.d)
  string(APPEND dependencies "${read}")
  string(APPEND arrays "static const uint32_t words_${features}[] = ${words};\n")
  string(APPEND rows "    {${features}, words_${features}, TN_COUNT(words_${features})},\n")
endforeach()

# glslc does not escape its paths, which are all absolute.
string(REGEX REPLACE "([ #])" "\\\\\\1" dependencies "${dependencies}")
string(REPLACE "\\ /" " /" dependencies "${dependencies}")
file(WRITE ${OUTPUT}.d "${dependencies}")
file(WRITE ${OUTPUT} "#include \"shaders.h\"\n${arrays}"
     "static const vulkan_shader shaders[] = {\n${rows}};\n"
     "const vulkan_kernel vulkan_kernel_${name} = "
     "{\"${name}\", ${wanted}, shaders, TN_COUNT(shaders)};\n")
