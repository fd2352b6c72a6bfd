/// Writing a file so that it is the old one or the whole new one, whatever happens to the process
/// or the disk. Thread: one at a time for each file.
#ifndef TENON_KIT_ATOMIC_FILE_H
#define TENON_KIT_ATOMIC_FILE_H

#include <tenon/status.h>

#ifdef __cplusplus
extern "C" {
#endif

/// The new contents go to a temporary file beside the old one, and are renamed into place. Where
/// the file system allows, the temporary file has no name until it is finished, so a process that
/// is killed leaves nothing. Symbolic links, the mode and, if possible, the owner are kept. A
/// device, a pipe or an open descriptor such as /dev/stdout is written as it is. So is an empty
/// file, which has nothing to lose, and which whoever made it with mkstemp may still have open.
typedef struct tn_kit_atomic_file {
    FILE* stream;     ///< Writes to it need no checks: finishing finds their errors.
    char* path;       ///< As the caller gave it.
    char* target;     ///< As `tn_kit_atomic_resolve` gives it.
    char* temporary;  ///< NULL while the temporary file has no name.
    bool was_empty;   ///< The target itself is written, and is emptied again unless committed.
} tn_kit_atomic_file;

/// The absolute path, without links, of the regular file that writing to `path` would create or
/// replace, which the caller frees; or NULL for what is written as it is. Fails with `TN_IO_ERROR`
/// for a directory, a protected file and a missing folder.
tn_status tn_kit_atomic_resolve(const char* path, char** out_target, tn_message* why);

/// `tn_kit_atomic_release` follows, even if this fails. This and the next two fail with
/// `TN_IO_ERROR`, after which the file can only be released.
tn_status tn_kit_atomic_open(const char* path, tn_kit_atomic_file* out_file, tn_message* why);

/// Closes the stream, unless it is closed. What is left to do then needs no room on the disk, so
/// finish all the files of a set before committing any.
tn_status tn_kit_atomic_finish(tn_kit_atomic_file* file, tn_message* why);

/// Finishes the file, and puts it in place.
tn_status tn_kit_atomic_commit(tn_kit_atomic_file* file, tn_message* why);

/// Frees it, and drops what was not committed.
void tn_kit_atomic_release(tn_kit_atomic_file* file);

#ifdef __cplusplus
}
#endif

#endif
