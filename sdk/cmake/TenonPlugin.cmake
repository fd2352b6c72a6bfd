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

# tenon_install_plugin(ID)
#
# Installs the plugin where the Tenon of the same prefix finds it. Unless a prefix was given, it is
# that of the Tenon which was found. In a wheel, the plugin goes where Python's tenon looks.
function(tenon_install_plugin id)
  if(SKBUILD)
    set(destination tenon_plugins)
  elseif(Tenon_PLUGIN_DESTINATION)
    set(destination ${Tenon_PLUGIN_DESTINATION})
  else()
    set(destination ${CMAKE_INSTALL_LIBDIR}/tenon)
  endif()
  install(TARGETS tenon-${id} LIBRARY DESTINATION ${destination} COMPONENT plugin)
  if(Tenon_PREFIX AND (CMAKE_INSTALL_PREFIX_INITIALIZED_TO_DEFAULT OR NOT CMAKE_INSTALL_PREFIX))
    set(prefix "${Tenon_PREFIX}")
    if(Tenon_CROSSCOMPILING)
      # This machine's Tenon could not load it.
      set(prefix "${CMAKE_BINARY_DIR}/staging")
    endif()
    set(CMAKE_INSTALL_PREFIX "${prefix}" CACHE PATH "Where to install" FORCE)
  endif()
endfunction()

# tenon_package_plugin(ID)
#
# Has CPack put the installed plugins in tenon-ID-backend_VERSION_ARCHITECTURE.deb. It needs
# CPACK_PACKAGE_CONTACT. Other CPACK_ variables that are set before it stay as they are.
function(tenon_package_plugin id)
  string(TOLOWER tenon-${id}-backend name)
  string(REPLACE _ - name ${name})
  tenon_target_processor(architecture)
  string(REPLACE aarch64 arm64 architecture "${architecture}")
  string(REPLACE x86_64 amd64 architecture "${architecture}")
  # Only the libraries of this machine can be traced to their packages.
  find_program(TENON_DPKG_SHLIBDEPS dpkg-shlibdeps)
  set(traces_libraries OFF)
  if(TENON_DPKG_SHLIBDEPS AND NOT Tenon_CROSSCOMPILING AND NOT CMAKE_CROSSCOMPILING)
    set(traces_libraries ON)
  endif()
  set(defaults
      GENERATOR DEB
      PACKAGE_NAME ${name}
      PACKAGE_DESCRIPTION_SUMMARY "The backend ${id} for Tenon"
      PACKAGE_DESCRIPTION "A plugin that Tenon finds and loads by itself."
      STRIP_FILES ON
      DEBIAN_FILE_NAME DEB-DEFAULT
      DEBIAN_PACKAGE_ARCHITECTURE "${architecture}"
      DEBIAN_PACKAGE_DEPENDS tenon
      DEBIAN_PACKAGE_SHLIBDEPS ${traces_libraries})
  while(defaults)
    list(POP_FRONT defaults key value)
    if(NOT DEFINED CPACK_${key})
      set(CPACK_${key} "${value}")
    endif()
  endwhile()
  # Not a Tenon that is built along with it.
  set(CPACK_INSTALL_CMAKE_PROJECTS "${CMAKE_BINARY_DIR};${PROJECT_NAME};plugin;/")
  include(CPack)
endfunction()

# Sets `variable` to the processor that the compiler builds for. CMAKE_SYSTEM_PROCESSOR alone is
# this machine's when only a cross compiler is named.
function(tenon_target_processor variable)
  if(CMAKE_LIBRARY_ARCHITECTURE MATCHES "^([^-]+)-")
    set(${variable} ${CMAKE_MATCH_1} PARENT_SCOPE)
  else()
    set(${variable} "${CMAKE_SYSTEM_PROCESSOR}" PARENT_SCOPE)
  endif()
endfunction()
