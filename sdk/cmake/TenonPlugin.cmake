# tenon_add_plugin(ID [DIRECTORY dir] SOURCES file...)
#
# Builds the plugin libtenon-ID.so as the target tenon-ID, with the kit and one exported symbol.
function(tenon_add_plugin id)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "DIRECTORY" "SOURCES")
  add_library(tenon-${id} MODULE ${arg_SOURCES})
  target_link_libraries(tenon-${id} PRIVATE Tenon::kit)
  target_link_options(tenon-${id} PRIVATE LINKER:--exclude-libs,ALL)
  # Clang leaves a sanitizer's symbols for the program to define.
  if(NOT TENON_SANITIZE)
    target_link_options(tenon-${id} PRIVATE LINKER:--no-undefined)
  endif()
  set_target_properties(tenon-${id} PROPERTIES C_VISIBILITY_PRESET hidden
                                               CXX_VISIBILITY_PRESET hidden)
  if(arg_DIRECTORY)
    set_target_properties(tenon-${id} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${arg_DIRECTORY})
  endif()
endfunction()
