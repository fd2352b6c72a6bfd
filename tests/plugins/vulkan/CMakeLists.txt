if(TARGET tenon-vulkan)
  add_library(vulkan-spy MODULE vulkan_spy.c)
  # It is loaded before any sanitizer's runtime.
  set_target_properties(vulkan-spy PROPERTIES
                        COMPILE_OPTIONS "-Wall;-Wextra;-Wno-missing-field-initializers"
                        LINK_OPTIONS "" C_VISIBILITY_PRESET default
                        LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  target_include_directories(vulkan-spy PRIVATE ${VULKAN_INCLUDE_DIRS})
  target_link_libraries(vulkan-spy PRIVATE ${CMAKE_DL_LIBS})

  set(plugins ${PROJECT_SOURCE_DIR}/plugins)
  tenon_add_c_test(vulkan_idle_pipelines SOURCES idle_pipelines.c ${plugins}/vulkan/pipeline_table.c)
  target_include_directories(test_vulkan_idle_pipelines PRIVATE ${plugins}/vulkan ${plugins}/common/gpu
                                                                ${VULKAN_INCLUDE_DIRS})
  tenon_add_c_test(vulkan_pruner SOURCES pruner.c ${plugins}/vulkan/spirv/prune.c
                   ${plugins}/vulkan/spirv/facts.c ${plugins}/vulkan/list.c ${plugins}/vulkan/result.c)
  target_include_directories(test_vulkan_pruner PRIVATE ${plugins}/vulkan ${plugins}/common/gpu
                                                        ${VULKAN_INCLUDE_DIRS})
  add_subdirectory(emulation)
endif()

foreach(name calls faults math matrices validation)
  tenon_add_python_test(vulkan_${name} test_${name}.py)
endforeach()
