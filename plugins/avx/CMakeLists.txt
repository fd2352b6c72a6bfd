if(NOT CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64)$")
  return()
endif()
include(../cpu/Levels.cmake)

add_library(tenon-avx-levels STATIC levels.c)
target_link_libraries(tenon-avx-levels PUBLIC tenon-cpu)
set(avx2 -mavx2 -mfma -mf16c)
set(avx512 ${avx2} -mavx512f -mavx512bw -mavx512dq -mavx512vl)
tenon_add_cpu_level(tenon-avx-levels avx2 PORTABLE FLAGS ${avx2})
tenon_add_cpu_level(tenon-avx-levels avx512 PORTABLE FLAGS ${avx512})

tenon_add_plugin(avx DIRECTORY ${TENON_PLUGIN_DIRECTORY} SOURCES entry.c)
target_link_libraries(tenon-avx PRIVATE tenon-cpu tenon-avx-levels)
