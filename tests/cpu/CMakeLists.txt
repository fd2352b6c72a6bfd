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
file(GLOB kernels CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/plugins/cpu/kernels/*.c)
add_library(tenon-test-simde STATIC ${kernels})
target_include_directories(tenon-test-simde PRIVATE simde ${PROJECT_SOURCE_DIR}/plugins/avx/avx512)
target_include_directories(tenon-test-simde SYSTEM PRIVATE ${SIMDE_INCLUDE_DIR})
target_compile_definitions(tenon-test-simde PRIVATE CPU_LEVEL=simde)
# Optimising or instrumenting the emulation would take minutes.
target_compile_options(tenon-test-simde PRIVATE -O0 -fno-sanitize=all -Wno-psabi)
target_link_libraries(tenon-test-simde PRIVATE tenon-cpu)
set_target_properties(tenon-test-simde PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
target_compile_definitions(tenon-test-levels PRIVATE HAVE_SIMDE)
target_link_libraries(tenon-test-levels PRIVATE tenon-test-simde)

# The dense graphs again, on a backend whose one level is that emulation.
tenon_add_c_test(cpu_dense_graphs_simde SOURCES dense_graphs.c compare.c simde/backend.c
                 LIBRARIES tenon-cpu tenon-test-simde tenon-test-support)
target_compile_definitions(test_cpu_dense_graphs_simde PRIVATE BACKEND="simde" EMULATED)
add_dependencies(test_cpu_dense_graphs_simde tenon-ref)
