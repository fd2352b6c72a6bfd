if(TARGET tenon-cl)
  add_library(opencl-spy MODULE opencl_spy.c)
  # It is loaded before any sanitizer's runtime.
  set_target_properties(opencl-spy PROPERTIES COMPILE_OPTIONS "-Wall;-Wextra" LINK_OPTIONS ""
                        LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  target_link_libraries(opencl-spy PRIVATE ${CMAKE_DL_LIBS})
  tenon_add_c_test(gpu_cl_buffers SOURCES cl_buffers.c
                   LIBRARIES tenon-test-support PkgConfig::OPENCL)
endif()

add_library(pretended-gpu MODULE pretended_gpu.c)
add_library(pretended-nvidia MODULE pretended_nvidia.c)
target_link_libraries(pretended-nvidia PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(pretended-gpu pretended-nvidia PROPERTIES
                      COMPILE_OPTIONS "-Wall;-Wextra" LINK_OPTIONS ""
                      C_VISIBILITY_PRESET default
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_executable(gpu-presence presence.c ${PROJECT_SOURCE_DIR}/plugins/common/gpu/presence.c)
target_include_directories(gpu-presence PRIVATE ${PROJECT_SOURCE_DIR}/plugins/common/gpu)
target_link_libraries(gpu-presence PRIVATE tenon-kit)
set_target_properties(gpu-presence PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)

file(GLOB tests RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS test_*.py)
list(REMOVE_ITEM tests test_minilm.py) # All its tests are long ones.
foreach(file IN LISTS tests)
  string(REGEX REPLACE "^test_(.*)\\.py$" "gpu_\\1" name ${file})
  tenon_add_python_test(${name} ${file})
endforeach()

tenon_add_c_test(gpu_costs SOURCES costs.c LIBRARIES tenon-gpu)
tenon_add_c_test(gpu_exact SOURCES exact.c)
target_include_directories(test_gpu_exact PRIVATE ${PROJECT_SOURCE_DIR}/plugins/common/gpu/kernels)
tenon_preload_sanitizer(gpu_quantized)
tenon_preload_sanitizer(gpu_integer_tiles)
tenon_preload_sanitizer(gpu_normed_products)
tenon_preload_sanitizer(gpu_varying_sizes)
tenon_preload_sanitizer(gpu_language_models)
tenon_preload_sanitizer(gpu_f16_activations)
tenon_preload_sanitizer(gpu_attention)
tenon_preload_sanitizer(gpu_transfers)
