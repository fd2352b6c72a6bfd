if(NOT TARGET tenon-cli)
  return()
endif()
set(fuzz_directory ${PROJECT_BINARY_DIR}/tests/fuzz)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${fuzz_directory}/bin)

# The command's parsers, from its own objects.
add_library(tenon-fuzz-support STATIC support/models.c support/target.c
            "$<FILTER:$<TARGET_OBJECTS:tenon-cli>,EXCLUDE,/main\\.c\\.o$>")
add_dependencies(tenon-fuzz-support tenon-cli)
target_include_directories(tenon-fuzz-support PUBLIC support ${PROJECT_SOURCE_DIR}/sdk/cli)
target_link_libraries(tenon-fuzz-support PUBLIC tenon tenon-kit tenon-conformance
                                                PkgConfig::JANSSON
                                                $<TARGET_NAME_IF_EXISTS:PkgConfig::MINIZIP>)

# Both are always compiled, and one of them drives the targets.
add_library(tenon-fuzz-libfuzzer OBJECT support/libfuzzer.c support/mutator.c)
add_library(tenon-fuzz-replay OBJECT support/replay.c)
target_link_libraries(tenon-fuzz-libfuzzer PRIVATE tenon-headers)
target_link_libraries(tenon-fuzz-replay PRIVATE tenon-headers)
target_link_options(tenon-fuzz-libfuzzer INTERFACE -fsanitize=fuzzer)
set(driver tenon-fuzz-replay)
if(TENON_SANITIZE MATCHES fuzzer)
  set(driver tenon-fuzz-libfuzzer)
  target_compile_options(tenon-fuzz-libfuzzer PRIVATE -fno-sanitize=fuzzer-no-link)
endif()

add_executable(fuzz-graph-seeds graph_seeds.c)
target_link_libraries(fuzz-graph-seeds PRIVATE tenon-fuzz-support)
add_custom_target(fuzzers DEPENDS fuzz-graph-seeds)
foreach(plugin ref avx neon onnx tflite)
  if(TARGET tenon-${plugin})
    add_dependencies(fuzzers tenon-${plugin})
  endif()
endforeach()

# Each targets/NAME.c becomes the program fuzz-NAME.
file(GLOB sources CONFIGURE_DEPENDS targets/*.c)
foreach(source IN LISTS sources)
  get_filename_component(name ${source} NAME_WE)
  add_executable(fuzz-${name} ${source})
  target_link_libraries(fuzz-${name} PRIVATE ${driver} tenon-fuzz-support)
  add_dependencies(fuzzers fuzz-${name})
endforeach()

# libtenon hides the store, so the target that forges entries has its own copy.
set(core ${PROJECT_SOURCE_DIR}/core)
target_sources(fuzz-cache PRIVATE ${core}/store/store.c ${core}/store/sha256.c
                                  ${core}/base/mapping.c ${core}/base/regular_file.c)
target_include_directories(fuzz-cache PRIVATE ${core})

tenon_add_python_test(fuzz .)
