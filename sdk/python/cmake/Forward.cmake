# CMake looks for packages beside each folder on PATH, and so finds this file in an active Python
# environment. It stands for the file of the same name inside the package `tenon`.
get_filename_component(_tenon_name "${CMAKE_CURRENT_LIST_FILE}" NAME)
file(GLOB _tenon_files
     "${CMAKE_CURRENT_LIST_DIR}/../../../lib*/python3*/*-packages/tenon/lib/cmake/Tenon/${_tenon_name}")
list(GET _tenon_files 0 _tenon_file)
get_filename_component(_tenon_file "${_tenon_file}" ABSOLUTE)
include("${_tenon_file}")
