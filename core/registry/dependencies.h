/// The shared libraries that a plugin links, such as its driver's.
#ifndef TENON_CORE_DEPENDENCIES_H
#define TENON_CORE_DEPENDENCIES_H

#include <tenon/status.h>

/// The dynamic loader keeps one library of each name, so a plugin gets the copy that is loaded,
/// whatever file is there now. Fails if `library`, from dlopen, links one whose file has been
/// replaced, directly or through others. `path` names the plugin in the message.
tn_status tn_check_dependencies(void* library, const char* path, tn_message* why);

#endif
