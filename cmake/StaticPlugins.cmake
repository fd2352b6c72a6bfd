# Static forms of the plugins, from the objects of the shared ones. Each is linked into one object
# whose only global symbol is tn_plugin_entry_ID, so that any of them can be in one program.

# Sorts all that `target` links into the caller's `archives` and `system_libraries`.
# An imported library must be a GLOBAL target to be seen here.
macro(tenon_collect_libraries target)
  get_target_property(linked ${target} LINK_LIBRARIES)
  foreach(library IN LISTS linked)
    if(TARGET ${library})
      get_target_property(type ${library} TYPE)
      get_target_property(imported ${library} IMPORTED)
      get_target_property(provided ${library} INTERFACE_LINK_LIBRARIES)
      if(type STREQUAL "STATIC_LIBRARY")
        list(APPEND archives $<TARGET_FILE:${library}>)
        tenon_collect_libraries(${library})
      elseif(imported AND provided)
        list(TRANSFORM provided REPLACE "^.*/lib([^/]+)\\.so$" "\\1")
        list(APPEND system_libraries ${provided})
      endif()
    elseif(library)
      list(APPEND system_libraries ${library})
    endif()
  endforeach()
endmacro()

function(tenon_add_static_plugin id)
  set(archives "")
  set(system_libraries "")
  tenon_collect_libraries(tenon-${id})
  list(REMOVE_DUPLICATES system_libraries)
  set(object ${PROJECT_BINARY_DIR}/tenon-${id}-whole.o)
  add_custom_command(OUTPUT ${object} DEPENDS tenon-${id} COMMAND_EXPAND_LISTS VERBATIM
    COMMAND ${CMAKE_LINKER} -r -o ${object} $<TARGET_OBJECTS:tenon-${id}>
            --start-group ${archives} --end-group
    COMMAND ${CMAKE_OBJCOPY} --redefine-sym tn_plugin_entry=tn_plugin_entry_${id}
            --keep-global-symbol tn_plugin_entry_${id} ${object})
  add_library(tenon-${id}-static STATIC ${object})
  add_library(Tenon::${id}_static ALIAS tenon-${id}-static)
  set_target_properties(tenon-${id}-static PROPERTIES LINKER_LANGUAGE C OUTPUT_NAME tenon-${id}
                                                      EXPORT_NAME ${id}_static)
  target_link_libraries(tenon-${id}-static INTERFACE ${system_libraries})
endfunction()
