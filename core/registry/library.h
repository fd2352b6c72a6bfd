/// Opening a shared library, with a diagnosis where that cannot work.
#ifndef TENON_CORE_LIBRARY_H
#define TENON_CORE_LIBRARY_H

#include <sys/stat.h>
#include <tenon/status.h>

/// Gives a handle from dlopen for the file that is at `path` now, even if an earlier file of that
/// name is still loaded.
tn_status tn_library_open(const char* path, void** out_library, struct stat* out_identity,
                          tn_message* why);

/// Describes the shared library that holds `address`, or else the program's own file.
void tn_library_identify(const void* address, struct stat* out_identity);

#endif
