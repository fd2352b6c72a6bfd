tenon_add_python_test(bench test_compare.py)
if(TARGET tenon-python)
  tenon_add_python_test(bench_shapes test_shapes.py)
  tenon_preload_sanitizer(bench_shapes)
  tenon_add_python_test(bench_language test_language.py)
  tenon_preload_sanitizer(bench_language)
endif()

add_executable(bench_isolation isolation.c)
target_link_libraries(bench_isolation PRIVATE tenon)
add_dependencies(bench_isolation tenon-isolate)
set_target_properties(bench_isolation PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)

foreach(program planning read)
  add_executable(bench_${program} ${program}.c)
  target_link_libraries(bench_${program} PRIVATE tenon)
  set_target_properties(bench_${program} PROPERTIES
                        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
endforeach()

# bench_placement reads its inputs with the command's code.
if(TARGET tenon-cli)
  set(npu ${PROJECT_SOURCE_DIR}/sdk/samples/npu)
  file(GLOB npu_sources CONFIGURE_DEPENDS ${npu}/*.c)
  list(REMOVE_ITEM npu_sources ${npu}/chip.c)
  tenon_add_plugin(paced-npu DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}
                   SOURCES placement_chip.c ${npu_sources})
  target_include_directories(tenon-paced-npu PRIVATE ${npu})
  find_package(Threads REQUIRED)
  target_link_libraries(tenon-paced-npu PRIVATE Threads::Threads)

  set(fast ref)
  foreach(candidate avx neon)
    if(TARGET tenon-${candidate})
      set(fast ${candidate})
    endif()
  endforeach()
  set(cli ${PROJECT_SOURCE_DIR}/sdk/cli)
  add_executable(bench_placement placement.c placement_clock.c ${cli}/files/npy.c
                 ${cli}/files/array.c ${cli}/files/file.c ${cli}/base/allocation.c
                 ${cli}/base/elements.c ${cli}/base/report.c ${cli}/base/timing.c
                 ${cli}/files/claims.c ${cli}/files/writing.c)
  target_include_directories(bench_placement PRIVATE ${cli})
  target_link_libraries(bench_placement PRIVATE tenon tenon-kit PkgConfig::JANSSON Threads::Threads
                                                ${CMAKE_DL_LIBS})
  target_compile_definitions(bench_placement PRIVATE
                             FAST_HOST="${fast}" PLUGINS="${TENON_PLUGIN_DIRECTORY}"
                             EXAMPLE_NPU="$<TARGET_FILE:tenon-npu>"
                             PACED_NPU="$<TARGET_FILE:tenon-paced-npu>")
  add_dependencies(bench_placement tenon-npu tenon-paced-npu tenon-${fast} tenon-ref)
  set_target_properties(bench_placement PROPERTIES
                        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
endif()

# bench_tuning has the command's options, from the command's own objects.
if(TARGET tenon-cli)
  add_executable(bench_tuning tuning.c
                 "$<FILTER:$<TARGET_OBJECTS:tenon-cli>,EXCLUDE,/main\\.c\\.o$>")
  add_dependencies(bench_tuning tenon-cli)
  target_include_directories(bench_tuning PRIVATE ${PROJECT_SOURCE_DIR}/sdk/cli)
  target_link_libraries(bench_tuning PRIVATE $<TARGET_PROPERTY:tenon-cli,LINK_LIBRARIES>)
  set_target_properties(bench_tuning PROPERTIES
                        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
endif()

pkg_check_modules(CLBLAST QUIET IMPORTED_TARGET clblast OpenCL)
if(CLBLAST_FOUND)
  add_executable(bench_sgemm sgemm.c)
  target_link_libraries(bench_sgemm PRIVATE tenon PkgConfig::CLBLAST m)
  set_target_properties(bench_sgemm PROPERTIES
                        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
else()
  message(STATUS "Leaving out bench_sgemm: it needs libclblast-dev")
endif()

foreach(program contexts first_run)
  add_executable(bench_${program} ${program}.c)
  target_link_libraries(bench_${program} PRIVATE tenon-stress-support)
  set_target_properties(bench_${program} PROPERTIES
                        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
endforeach()
