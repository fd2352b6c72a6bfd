/// Opening a shared library, with a diagnosis where that cannot work.
#ifndef TENON_CORE_LIBRARY_H
#define TENON_CORE_LIBRARY_H

#include <sys/stat.h>
#include <tenon/status.h>

/// Gives a handle from dlopen for the file that is at `path` now, even if an earlier file of that
/// name is still loaded.
tn_status tn_library_open(const char* path, void** out_library, struct stat* out_identity,
                          tn_message* why);

/// The real path of the shared library that holds `address`, or else of the program. `out_path`
/// has room for PATH_MAX bytes.
bool tn_library_path(const void* address, char* out_path);

#endif
