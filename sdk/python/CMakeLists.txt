if(NOT Tenon_IS_TOP_LEVEL OR CMAKE_CROSSCOMPILING)
  return()
endif()
if(SKBUILD)
  set(necessity REQUIRED)
endif()
find_package(Python3 3.11 QUIET ${necessity} COMPONENTS Interpreter Development.Module)
if(NOT Python3_FOUND)
  message(STATUS "Leaving out the Python package: it needs python3-dev, 3.11 or later")
  return()
endif()

# With build/python on PYTHONPATH, the package is imported from the build tree.
set(package ${PROJECT_BINARY_DIR}/python/tenon)
file(MAKE_DIRECTORY ${package})
file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}
     *.py tenon/*.py tenon/*.pyi tenon/py.typed)
foreach(module IN LISTS modules)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${module} ${package}/../${module} SYMBOLIC)
endforeach()
foreach(directory bin lib)
  file(CREATE_LINK ../../${directory} ${package}/${directory} SYMBOLIC)
endforeach()

file(GLOB sources CONFIGURE_DEPENDS native/*.c)
add_library(tenon-python MODULE ${sources})
# 3.11 is the first version whose stable ABI has the buffer protocol.
target_compile_definitions(tenon-python PRIVATE Py_LIMITED_API=0x030B0000)
target_link_libraries(tenon-python PRIVATE tenon tenon-kit Python3::Module)
target_link_options(tenon-python PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(tenon-python PROPERTIES PREFIX "" OUTPUT_NAME _native SUFFIX .abi3.so
                      LIBRARY_OUTPUT_DIRECTORY ${package}
                      BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH "$ORIGIN/lib")

# In a wheel, the package's folder is the prefix that everything else is installed in.
if(SKBUILD)
  install(TARGETS tenon-python DESTINATION .)
  install(FILES _tenon_command.py DESTINATION ${SKBUILD_PLATLIB_DIR})
  foreach(name TenonConfig.cmake TenonConfigVersion.cmake)
    install(FILES cmake/Forward.cmake RENAME ${name}
            DESTINATION ${SKBUILD_DATA_DIR}/share/cmake/Tenon)
  endforeach()
endif()
