# The installed package, which works from any prefix, and its .deb and .tar.gz.
include(CMakePackageConfigHelpers)
include(${CMAKE_CURRENT_LIST_DIR}/StaticPlugins.cmake)

set(exported tenon tenon-static tenon-headers)
foreach(name static headers kit)
  set_target_properties(tenon-${name} PROPERTIES EXPORT_NAME ${name})
endforeach()

add_library(tenon-bundle-mark OBJECT ${CMAKE_CURRENT_LIST_DIR}/bundle_mark.c)
target_compile_definitions(tenon-bundle-mark PRIVATE TN_VERSION="${PROJECT_VERSION}")
# A sanitizer would pad the note.
target_compile_options(tenon-bundle-mark PRIVATE -fno-sanitize=all)

file(GLOB plugins RELATIVE ${PROJECT_SOURCE_DIR}/plugins ${PROJECT_SOURCE_DIR}/plugins/*)
foreach(id IN LISTS plugins)
  if(TARGET tenon-${id})
    get_target_property(type tenon-${id} TYPE)
    if(type STREQUAL "MODULE_LIBRARY")
      target_sources(tenon-${id} PRIVATE $<TARGET_OBJECTS:tenon-bundle-mark>)
      install(TARGETS tenon-${id} DESTINATION ${CMAKE_INSTALL_LIBDIR}/tenon)
      tenon_add_static_plugin(${id})
      list(APPEND exported tenon-${id}-static)
    endif()
  endif()
endforeach()

install(TARGETS ${exported} EXPORT Tenon INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(TARGETS tenon-kit EXPORT TenonKit INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(TARGETS tenon-sample tenon-npu DESTINATION ${CMAKE_INSTALL_LIBDIR}/tenon-examples)
# The programs get their final search path at once. Otherwise CMake reserves room for it with empty
# entries, which the dynamic loader takes for the working directory.
file(RELATIVE_PATH to_libraries ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
foreach(program tenon-cli tenon-host)
  if(TARGET ${program})
    set_target_properties(${program} PROPERTIES BUILD_WITH_INSTALL_RPATH ON
                          INSTALL_RPATH "$ORIGIN/${to_libraries};$ORIGIN/../lib")
  endif()
endforeach()
if(TARGET tenon-cli)
  install(TARGETS tenon-cli)
endif()
install(DIRECTORY core/include/tenon sdk/kit/include/tenon TYPE INCLUDE)

# The kit's source is one flat folder with all the headers that it needs, for a cross compiler.
file(RELATIVE_PATH kit_destination ${CMAKE_INSTALL_PREFIX} ${CMAKE_INSTALL_FULL_DATAROOTDIR}/tenon/kit)
file(GLOB kit_sources CONFIGURE_DEPENDS sdk/kit/*.[ch] sdk/kit/*/*.[ch])
install(FILES ${kit_sources} DESTINATION ${kit_destination})
install(DIRECTORY core/include/tenon sdk/kit/include/tenon DESTINATION ${kit_destination}/include)
install(FILES sdk/common/include/common/fnv.h DESTINATION ${kit_destination}/include/common)

set(documentation ${CMAKE_INSTALL_DATAROOTDIR}/doc/tenon)
install(FILES LICENSE README.md DESTINATION ${documentation})
install(DIRECTORY docs DESTINATION ${documentation})
install(DIRECTORY sdk/samples/dense sdk/samples/examples sdk/samples/npu
        DESTINATION ${documentation}/sdk)

find_package(Python3 QUIET COMPONENTS Interpreter)
if(Python3_FOUND)
  file(GLOB_RECURSE headers CONFIGURE_DEPENDS core/include/*.h sdk/kit/include/*.h)
  set(reference ${PROJECT_BINARY_DIR}/api-reference.md)
  add_custom_command(OUTPUT ${reference} DEPENDS ${headers} scripts/api_reference.py VERBATIM
    COMMAND Python3::Interpreter ${PROJECT_SOURCE_DIR}/scripts/api_reference.py ${reference})
  add_custom_target(tenon-api-reference ALL DEPENDS ${reference})
  install(FILES ${reference} DESTINATION ${documentation}/docs)
else()
  message(STATUS "Leaving out the API reference: it needs python3")
endif()

if(Python3_FOUND AND TARGET tenon-cli AND NOT CMAKE_CROSSCOMPILING)
  set(man_page ${PROJECT_BINARY_DIR}/tenon.1)
  add_custom_command(OUTPUT ${man_page} DEPENDS tenon-cli scripts/man_page.py sdk/cli/tenon.1.in
    COMMAND Python3::Interpreter ${PROJECT_SOURCE_DIR}/scripts/man_page.py
            $<TARGET_FILE:tenon-cli> ${man_page} VERBATIM)
  add_custom_target(tenon-man-page ALL DEPENDS ${man_page})
  install(FILES ${man_page} DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
else()
  message(STATUS "Leaving out the man page: it needs python3, and a native build of the command")
endif()

# The build tree gets the CMake package too, so that it can stand in for an installed prefix.
set(package ${PROJECT_BINARY_DIR}/lib/cmake/Tenon)
file(RELATIVE_PATH to_prefix ${CMAKE_INSTALL_FULL_LIBDIR}/cmake/Tenon ${CMAKE_INSTALL_PREFIX})
file(RELATIVE_PATH plugin_destination ${CMAKE_INSTALL_PREFIX} ${CMAKE_INSTALL_FULL_LIBDIR}/tenon)
tenon_target_processor(processor)
configure_file(sdk/cmake/TenonConfig.cmake.in ${package}/TenonConfig.cmake @ONLY)
configure_file(sdk/cmake/TenonPlugin.cmake ${package}/TenonPlugin.cmake COPYONLY)
write_basic_package_version_file(${package}/TenonConfigVersion.cmake
                                 COMPATIBILITY SameMajorVersion)
install(FILES ${package}/TenonConfig.cmake ${package}/TenonConfigVersion.cmake
              ${package}/TenonPlugin.cmake DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/Tenon)
foreach(name Tenon TenonKit)
  export(EXPORT ${name} NAMESPACE Tenon:: FILE ${package}/${name}Targets.cmake)
  install(EXPORT ${name} NAMESPACE Tenon:: FILE ${name}Targets.cmake
          DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/Tenon)
endforeach()

file(RELATIVE_PATH to_headers ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
file(RELATIVE_PATH to_data ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_DATAROOTDIR})
foreach(name tenon tenon-plugin)
  configure_file(sdk/cmake/${name}.pc.in ${PROJECT_BINARY_DIR}/${name}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endforeach()

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ DEB)
  set(CPACK_PACKAGE_NAME tenon)
  set(CPACK_PACKAGE_CONTACT "The Tenon authors")
  set(CPACK_PACKAGE_DESCRIPTION "The runtime, its plugins, the tenon command and the backend SDK.")
  set(CPACK_SYSTEM_NAME ${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR})
  set(CPACK_STRIP_FILES ON)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "gcc, libc6-dev, make, cmake, pkg-config")
  include(CPack)
endif()
