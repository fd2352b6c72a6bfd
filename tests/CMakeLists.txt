set(TENON_PYTHON "" CACHE FILEPATH "A Python with the packages of tests/requirements.txt")

if(PKG_CONFIG_FOUND AND NOT CMAKE_CROSSCOMPILING)
  pkg_check_modules(CMOCKA IMPORTED_TARGET cmocka)
endif()
if(NOT CMOCKA_FOUND)
  message(STATUS "Leaving out the tests: they need libcmocka-dev and a native build")
  return()
endif()

# The tests' XDG_CACHE_HOME. A file is in the way of Tenon's own folder, so that no test depends on
# what an earlier one left there.
set(TENON_TEST_CACHE ${CMAKE_CURRENT_BINARY_DIR}/cache)
file(WRITE ${TENON_TEST_CACHE}/tenon "")

# tenon_add_c_test(NAME SOURCES file... [LIBRARIES target...]): a CMocka program.
function(tenon_add_c_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  add_executable(test_${name} ${arg_SOURCES})
  target_link_libraries(test_${name} PRIVATE tenon tenon-kit PkgConfig::CMOCKA ${arg_LIBRARIES})
  set_target_properties(test_${name} PROPERTIES
                        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
  add_test(NAME ${name} COMMAND test_${name})
  set_tests_properties(${name} PROPERTIES LABELS c ENVIRONMENT XDG_CACHE_HOME=${TENON_TEST_CACHE})
endfunction()

# tenon_add_python_test(NAME PATH): a pytest file or folder, which drives the built programs.
function(tenon_add_python_test name path)
  if(NOT TENON_PYTHON)
    message(STATUS "Leaving out the test ${name}: TENON_PYTHON is not set")
    return()
  endif()
  add_test(NAME ${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
           COMMAND ${TENON_PYTHON} -B -m pytest ${CMAKE_CURRENT_SOURCE_DIR}/${path})
  set_tests_properties(${name} PROPERTIES LABELS python
                       ENVIRONMENT TENON_BUILD=${PROJECT_BINARY_DIR})
endfunction()

# For a test that loads libtenon into Python, where a sanitizer's runtime has to come first. The
# interpreter frees little at exit, so leaks are left to the tests that are programs.
function(tenon_preload_sanitizer name)
  if(TEST ${name} AND TENON_SANITIZE MATCHES "address|thread")
    string(SUBSTRING ${CMAKE_MATCH_0} 0 1 initial)
    execute_process(COMMAND ${CMAKE_C_COMPILER} -print-file-name=lib${initial}san.so
                    OUTPUT_VARIABLE runtime OUTPUT_STRIP_TRAILING_WHITESPACE)
    set_property(TEST ${name} APPEND PROPERTY ENVIRONMENT
                 LD_PRELOAD=${runtime}:libstdc++.so.6 ASAN_OPTIONS=detect_leaks=0)
  endif()
endfunction()

tenon_add_subdirectories()
