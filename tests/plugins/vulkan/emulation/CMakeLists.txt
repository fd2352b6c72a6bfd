# The vulkan plugin once more, from its own objects but for those that reach the device's matrices.
get_property(kernels GLOBAL PROPERTY TENON_VULKAN_MATRIX_KERNELS)
if(NOT kernels)
  return()
endif()

set(sources matrices.c)
set(replaced "matrices")
foreach(kernel IN LISTS kernels)
  vulkan_compile_kernel(${kernel} output ${CMAKE_CURRENT_SOURCE_DIR})
  get_filename_component(name ${output} NAME_WE)
  list(APPEND sources ${output})
  string(APPEND replaced "|${name}")
endforeach()

tenon_add_plugin(vulkan-emulated DIRECTORY ${CMAKE_CURRENT_BINARY_DIR} SOURCES ${sources}
                 "$<FILTER:$<TARGET_OBJECTS:tenon-vulkan>,EXCLUDE,/(${replaced})\\.c\\.o$>")
target_include_directories(tenon-vulkan-emulated PRIVATE ${PROJECT_SOURCE_DIR}/plugins/vulkan)
target_link_libraries(tenon-vulkan-emulated PRIVATE tenon-gpu PkgConfig::VULKAN)
