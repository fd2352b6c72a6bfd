# Tenon::tenon     libtenon, for applications
# Tenon::static    the same as a static library; Tenon::ID_static is the plugin ID
# Tenon::kit       the headers and helpers for plugins
# tenon_add_plugin()
include(CMakeFindDependencyMacro)
find_dependency(Threads)
include(${CMAKE_CURRENT_LIST_DIR}/TenonTargets.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/TenonPlugin.cmake)
