# For scripts/layer_table.py: the backends whose own kernels are too slow to start for each case.
foreach(id cl vulkan tosa)
  if(TARGET tenon-${id}-static)
    tenon_add_plugin(probe-${id} DIRECTORY ${CMAKE_CURRENT_BINARY_DIR} SOURCES probe.c)
    target_compile_definitions(tenon-probe-${id} PRIVATE PROBED=tn_plugin_entry_${id})
    target_link_libraries(tenon-probe-${id} PRIVATE tenon-${id}-static tenon-ref-static)
  endif()
endforeach()

# A sanitized package would need its users to be built with the sanitizers too.
if(NOT TENON_SANITIZE)
  tenon_add_python_test(manual .)
endif()
