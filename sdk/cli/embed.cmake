# Sets `variable` to the file's bytes, as the inside of a C string.
function(tenon_read_as_string path variable)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
  file(READ ${path} bytes HEX)
  string(REGEX REPLACE "(..)" "\\\\x\\1" bytes "${bytes}")
  set(${variable} "${bytes}" PARENT_SCOPE)
endfunction()

# template_files.h has a row for each file that `tenon new` writes: its template, or "" for all of
# them; the id that the new one replaces; its name; and its text.
set(rows "")
macro(tenon_embed_template template id pattern)
  file(GLOB paths CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/sdk/samples/backend/${pattern})
  foreach(path IN LISTS paths)
    get_filename_component(name ${path} NAME)
    tenon_read_as_string(${path} bytes)
    string(APPEND rows "{\"${template}\", \"${id}\", \"${name}\", \"${bytes}\"},\n")
  endforeach()
endmacro()
tenon_embed_template("" sample template/*)
tenon_embed_template(minimal sample sample.c)
tenon_embed_template(primitives sample-primitives primitives/*.[ch])
file(CONFIGURE OUTPUT template_files.h CONTENT "@rows@" @ONLY)
