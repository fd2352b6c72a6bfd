/// Which files the command reads and which it will write, so that an output never takes the place
/// of an input or of another output. Files are told apart by identity, whatever links lead to them.
/// Of two claims that clash the later one fails, so make all of them before the work starts.
#ifndef TENON_CLI_FILES_CLAIMS_H
#define TENON_CLI_FILES_CLAIMS_H

#include <tenon/status.h>

/// A kind of file that the command writes.
typedef struct file_kind {
    const char* name;   ///< As in "a profile".
    const char* magic;  ///< What such a file starts with; NULL if it is text.
} file_kind;

tn_status claim_input(const char* path, tn_message* why);

/// Also fails if the file cannot be written, or holds binary data of another kind, as a model does.
/// Does nothing if `path` is NULL.
tn_status claim_output(const char* path, const file_kind* kind, tn_message* why);

/// Fails if the command reads the file, which it would otherwise replace or remove.
tn_status claims_check_unread(const char* path, tn_message* why);

void claims_release(void);

#endif
