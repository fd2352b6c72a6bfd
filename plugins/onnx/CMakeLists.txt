find_program(PROTOC_C protoc-c)
# The schema and its compiler are the build machine's, also when cross-compiling.
find_file(ONNX_PROTO onnx/onnx.proto PATHS /usr/include NO_CMAKE_FIND_ROOT_PATH)
if(PKG_CONFIG_FOUND)
  pkg_check_modules(PROTOBUF_C IMPORTED_TARGET GLOBAL libprotobuf-c)
endif()
if(NOT PROTOC_C OR NOT ONNX_PROTO OR NOT PROTOBUF_C_FOUND)
  message(STATUS "Leaving out the onnx reader: it needs protobuf-c-compiler, libprotobuf-c-dev "
                 "and libonnx-dev")
  return()
endif()

# Debian's schema is of IR version 8. These later fields change what a function call means.
file(READ ${ONNX_PROTO} schema)
function(add_schema_field message field)
  string(FIND "${schema}" "${field}" position)
  if(position EQUAL -1)
    string(REPLACE "\nmessage ${message} {" "\nmessage ${message} {\n  ${field};" schema "${schema}")
    set(schema "${schema}" PARENT_SCOPE)
  endif()
endfunction()
add_schema_field(FunctionProto "repeated AttributeProto attribute_proto = 11")
add_schema_field(FunctionProto "optional string overload = 13")
add_schema_field(NodeProto "optional string overload = 8")

set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
file(WRITE ${generated}/onnx.proto.in "${schema}")
configure_file(${generated}/onnx.proto.in ${generated}/onnx.proto COPYONLY)
add_custom_command(OUTPUT ${generated}/onnx.pb-c.c ${generated}/onnx.pb-c.h
                   COMMAND ${PROTOC_C} --c_out=. onnx.proto
                   DEPENDS ${generated}/onnx.proto WORKING_DIRECTORY ${generated})

file(GLOB sources CONFIGURE_DEPENDS *.c format/*.c ops/*.c routine/*.c)
tenon_add_plugin(onnx DIRECTORY ${TENON_PLUGIN_DIRECTORY}
                 SOURCES ${sources} ${generated}/onnx.pb-c.c)
target_include_directories(tenon-onnx PRIVATE .)
target_include_directories(tenon-onnx SYSTEM PRIVATE ${generated})
target_link_libraries(tenon-onnx PRIVATE tenon-common tenon-reading PkgConfig::PROTOBUF_C)
