foreach(id avx neon)
  if(TARGET tenon-${id})
    set(backend ${id})
  endif()
endforeach()
if(NOT backend)
  return()
endif()

tenon_add_c_test(cpu_graphs SOURCES graphs.c compare.c LIBRARIES tenon-test-support)
target_compile_definitions(test_cpu_graphs PRIVATE BACKEND="${backend}")
add_dependencies(test_cpu_graphs tenon-${backend} tenon-ref)

tenon_add_c_test(cpu_dense_graphs SOURCES dense_graphs.c compare.c LIBRARIES tenon-test-support)
target_compile_definitions(test_cpu_dense_graphs PRIVATE BACKEND="${backend}")
add_dependencies(test_cpu_dense_graphs tenon-${backend} tenon-ref)

tenon_add_c_test(cpu_attention_graphs SOURCES attention_graphs.c compare.c
                 LIBRARIES tenon-test-support)
target_compile_definitions(test_cpu_attention_graphs PRIVATE BACKEND="${backend}")
add_dependencies(test_cpu_attention_graphs tenon-${backend} tenon-ref)

tenon_add_c_test(cpu_integer_graphs SOURCES integer_graphs.c compare.c
                 LIBRARIES tenon-${backend}-levels tenon-test-support)
target_compile_definitions(test_cpu_integer_graphs PRIVATE BACKEND="${backend}")
add_dependencies(test_cpu_integer_graphs tenon-${backend} tenon-ref)

add_library(tenon-test-levels STATIC levels.c)
target_link_libraries(tenon-test-levels PUBLIC tenon-${backend}-levels tenon-test-support)
tenon_add_c_test(cpu_maps SOURCES maps.c LIBRARIES tenon-test-levels)
tenon_add_c_test(cpu_stream_kernels SOURCES stream_kernels.c LIBRARIES tenon-test-levels)
tenon_add_c_test(cpu_dense_kernels SOURCES dense_kernels.c LIBRARIES tenon-test-levels)

add_executable(tenon-microbench microbench.c)
target_link_libraries(tenon-microbench PRIVATE tenon-${backend}-levels tenon-test-support tenon)
target_compile_definitions(tenon-microbench PRIVATE BACKEND="${backend}")
add_dependencies(tenon-microbench tenon-${backend})

tenon_add_python_test(cpu_neon_estimate_emulated test_neon_estimate.py)

if(NOT backend STREQUAL avx)
  return()
endif()
tenon_add_python_test(cpu_emulated test_emulated.py)

find_path(SIMDE_INCLUDE_DIR simde/x86/avx512.h)
if(NOT SIMDE_INCLUDE_DIR)
  message(STATUS "Leaving out the tests of emulated AVX-512: they need libsimde-dev")
  return()
endif()
set(avx ${PROJECT_SOURCE_DIR}/plugins/avx)
file(GLOB kernels CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/plugins/common/cpu/kernels/*.c)
file(GLOB integer_kernels CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/plugins/common/cpu/kernels/integer/*.c)
add_library(tenon-test-simde STATIC ${kernels} ${integer_kernels})
add_library(tenon-test-simde_vnni OBJECT ${integer_kernels})
target_include_directories(tenon-test-simde_vnni PRIVATE ${avx}/vnni)
target_compile_definitions(tenon-test-simde_vnni PRIVATE X86_VNNI)
target_sources(tenon-test-simde PRIVATE $<TARGET_OBJECTS:tenon-test-simde_vnni>)
foreach(level simde simde_vnni)
  set(target tenon-test-${level})
  target_include_directories(${target} PRIVATE simde ${avx}/avx512 ${avx}/x86)
  target_include_directories(${target} SYSTEM PRIVATE ${SIMDE_INCLUDE_DIR})
  target_compile_definitions(${target} PRIVATE CPU_LEVEL=${level})
  # Optimising or instrumenting the emulation would take minutes.
  target_compile_options(${target} PRIVATE -O0 -fno-sanitize=all -Wno-psabi)
  target_link_libraries(${target} PRIVATE tenon-cpu)
  set_target_properties(${target} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
endforeach()
target_compile_definitions(tenon-test-levels PRIVATE HAVE_SIMDE)
target_link_libraries(tenon-test-levels PRIVATE tenon-test-simde)

# Those graphs again, on a backend whose levels are that emulation.
foreach(graphs attention_graphs dense_graphs integer_graphs)
  tenon_add_c_test(cpu_${graphs}_simde SOURCES ${graphs}.c compare.c simde/backend.c
                   LIBRARIES tenon-cpu tenon-test-simde tenon-test-support)
  target_compile_definitions(test_cpu_${graphs}_simde PRIVATE BACKEND="simde" EMULATED)
  add_dependencies(test_cpu_${graphs}_simde tenon-ref)
endforeach()
