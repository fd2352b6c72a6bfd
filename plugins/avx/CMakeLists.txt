if(NOT CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64)$")
  return()
endif()
include(../common/cpu/Levels.cmake)

add_library(tenon-avx-levels STATIC levels.c)
target_link_libraries(tenon-avx-levels PUBLIC tenon-cpu)
# glibc 2.36's header tests for AVX-512VL with a signed 1 << 31.
set_source_files_properties(levels.c PROPERTIES COMPILE_OPTIONS -fno-sanitize=shift-base)
set(avx2 -mavx2 -mfma -mf16c)
set(avx512 ${avx2} -mavx512f -mavx512bw -mavx512dq -mavx512vl)
tenon_add_cpu_level(tenon-avx-levels avx2 PORTABLE VECTOR x86 FLAGS ${avx2})
tenon_add_cpu_level(tenon-avx-levels avx512 PORTABLE VECTOR x86 FLAGS ${avx512})
tenon_add_cpu_level(tenon-avx-levels vnni VECTOR avx512 x86 FLAGS ${avx512} -mavx512vnni -DX86_VNNI)

tenon_add_plugin(avx DIRECTORY ${TENON_PLUGIN_DIRECTORY} SOURCES entry.c)
target_link_libraries(tenon-avx PRIVATE tenon-cpu tenon-avx-levels)
