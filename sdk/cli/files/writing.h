/// The files that the command writes. They wait until `files_commit` puts all of them in place, so
/// a command that fails or is killed before that leaves the earlier ones as they were.
#ifndef TENON_CLI_FILES_WRITING_H
#define TENON_CLI_FILES_WRITING_H

#include <tenon/status.h>

/// Opens the next file. Writes to it need no checks: `file_finish` finds their errors, and ends
/// the caller's use of the stream.
tn_status file_create(const char* path, FILE** out_stream, tn_message* why);
tn_status file_finish(tn_message* why);

/// Has `files_commit` remove the file, unless a new one takes its place. Fails for an input.
tn_status file_retire(const char* path, tn_message* why);

/// Creates a directory and its parents, where they are missing.
tn_status directory_create(const char* path, tn_message* why);

tn_status files_commit(tn_message* why);

/// Drops the files that were created since the last commit.
void files_start_over(void);
/// The same, and removes the directories that were created for them.
void files_discard(void);

#endif
