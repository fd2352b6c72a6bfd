/// Opening a shared library, with a diagnosis where that cannot work.
#ifndef TENON_CORE_LIBRARY_H
#define TENON_CORE_LIBRARY_H

#include <sys/stat.h>
#include <tenon/status.h>

/// Finds what is wrong with a file without running its code. `out_real_path` has room for PATH_MAX
/// bytes.
tn_status tn_library_check(const char* path, char* out_real_path, struct stat* out_identity,
                           tn_message* why);

/// As dlopen, for a file that has passed the check. It opens the file that is there now, even if an
/// earlier one of that name is still loaded.
void* tn_library_open(const char* real_path, const struct stat* identity);

/// The real path of the shared library that holds `address`, or else of the program. `out_path`
/// has room for PATH_MAX bytes.
bool tn_library_path(const void* address, char* out_path);

#endif
