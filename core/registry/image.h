/// Plugins whose code and data no longer depend on their files.
///
/// The dynamic loader maps a library, so writing into its file, as `cp` does, changes or removes
/// the pages of every process that runs it. A plugin is therefore moved to anonymous memory, at the
/// same addresses, as soon as it is loaded.
#ifndef TENON_CORE_IMAGE_H
#define TENON_CORE_IMAGE_H

#include <sys/stat.h>
#include <tenon/status.h>

/// One for each such file in the process, as runtimes share what the loader has loaded.
typedef struct tn_image tn_image;

/// As `tn_library_open`. It also gives a file's new contents where the old are still loaded.
/// `*out_image` may be NULL.
void* tn_image_open(const char* real_path, const struct stat* identity, tn_image** out_image);
/// As dlclose. `image` may be NULL.
void tn_image_close(void* library, tn_image* image);

#endif
