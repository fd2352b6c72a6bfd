/// Knowing the plugins that were built and installed with this library.
#ifndef TENON_CORE_BUNDLED_H
#define TENON_CORE_BUNDLED_H

#include <elf.h>
#include <stdbool.h>

/// An ELF note, which the build links into each such plugin. It is in a loaded segment, so it
/// survives stripping, and it is read without running the file's code.
typedef struct tn_bundle_mark {
    Elf32_Nhdr header;
    char owner[8];
    char version[32];
} tn_bundle_mark;

#define TN_BUNDLE_MARK \
    { {sizeof "Tenon", 32, 1}, "Tenon", TN_VERSION }

/// The folder "tenon" beside this library. `out_path` has room for PATH_MAX bytes. False if there
/// is none.
bool tn_bundle_folder(char* out_path);

bool tn_has_bundle_mark(const char* path);

#endif
