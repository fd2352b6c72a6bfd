/// Files of JSON.
#ifndef TENON_CLI_FILES_JSON_FILE_H
#define TENON_CLI_FILES_JSON_FILE_H

#include <jansson.h>

#include "files/file.h"

/// Parses an object or an array, which the caller releases. A key that is repeated is an error.
tn_status json_file_parse(const file_contents* file, json_t** out_root, tn_message* why);

#endif
