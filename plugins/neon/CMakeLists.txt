if(NOT CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
  return()
endif()
include(../common/cpu/Levels.cmake)

add_library(tenon-neon-levels STATIC levels.c)
target_link_libraries(tenon-neon-levels PUBLIC tenon-cpu)
tenon_add_cpu_level(tenon-neon-levels armv8 PORTABLE FLAGS -march=armv8-a)
tenon_add_cpu_level(tenon-neon-levels dot VECTOR armv8 FLAGS -march=armv8.2-a+dotprod)
tenon_add_cpu_level(tenon-neon-levels i8mm VECTOR armv8 FLAGS -march=armv8.2-a+dotprod+i8mm)
tenon_add_cpu_level(tenon-neon-levels fp16 VECTOR armv8 FLAGS -march=armv8.2-a+fp16)

tenon_add_plugin(neon DIRECTORY ${TENON_PLUGIN_DIRECTORY} SOURCES entry.c)
target_link_libraries(tenon-neon PRIVATE tenon-cpu tenon-neon-levels)
