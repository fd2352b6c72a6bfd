# tenon_add_cpu_level(LIBRARY LEVEL [VECTOR folder...] [PORTABLE] FLAGS flag...)
#
# Compiles LEVEL/*.c and plugins/common/cpu/kernels/integer/*.c with FLAGS into LIBRARY, and with PORTABLE
# also plugins/common/cpu/kernels/*.c. They find "vector.h" and the like in LEVEL/, or else in the VECTOR
# folders, and CPU_KERNEL(name) gives name_LEVEL.
function(tenon_add_cpu_level library level)
  cmake_parse_arguments(PARSE_ARGV 2 arg "PORTABLE" "" "VECTOR;FLAGS")
  file(GLOB sources CONFIGURE_DEPENDS ${level}/*.c
       ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/kernels/integer/*.c)
  if(arg_PORTABLE)
    file(GLOB portable CONFIGURE_DEPENDS ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/kernels/*.c)
    list(APPEND sources ${portable})
  endif()
  set(objects ${library}-${level})
  add_library(${objects} OBJECT ${sources})
  target_include_directories(${objects} PRIVATE ${level} ${arg_VECTOR})
  target_compile_definitions(${objects} PRIVATE CPU_LEVEL=${level})
  target_compile_options(${objects} PRIVATE ${arg_FLAGS})
  # With a fuzzer's instrumentation, Clang takes minutes to optimise one unrolled kernel.
  if(TENON_SANITIZE MATCHES fuzzer)
    target_compile_options(${objects} PRIVATE -O0 -fno-sanitize=fuzzer-no-link)
  endif()
  target_link_libraries(${objects} PRIVATE tenon-cpu)
  target_sources(${library} PRIVATE $<TARGET_OBJECTS:${objects}>)
endfunction()
