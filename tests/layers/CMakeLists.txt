tenon_add_python_test(layers .)

# These tests load libtenon into Python, where a sanitizer's runtime has to come first. The
# interpreter frees little at exit, so leaks are left to the tests that are programs.
if(TEST layers AND TENON_SANITIZE MATCHES "address|thread")
  string(SUBSTRING ${CMAKE_MATCH_0} 0 1 initial)
  execute_process(COMMAND ${CMAKE_C_COMPILER} -print-file-name=lib${initial}san.so
                  OUTPUT_VARIABLE runtime OUTPUT_STRIP_TRAILING_WHITESPACE)
  set_property(TEST layers APPEND PROPERTY ENVIRONMENT
               LD_PRELOAD=${runtime}:libstdc++.so.6 ASAN_OPTIONS=detect_leaks=0)
endif()
