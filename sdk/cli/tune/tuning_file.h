/// The tuning file that `--tuning` names.
#ifndef TENON_CLI_TUNE_TUNING_FILE_H
#define TENON_CLI_TUNE_TUNING_FILE_H

#include "files/file.h"

/// As `file_read`, but it checks the rows too, so that a broken one is reported with the file's
/// name, whichever backends are in use.
tn_status tuning_file_read(const char* path, file_contents* out_file, tn_message* why);

#endif
