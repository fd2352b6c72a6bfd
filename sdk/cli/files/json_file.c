#include "files/json_file.h"

tn_status json_file_parse(const file_contents* file, json_t** out_root, tn_message* why) {
    *out_root = NULL;
    char* text = NULL;
    TN_TRY(file_text(file, &text, why));
    json_error_t error;
    *out_root = json_loads(text, JSON_REJECT_DUPLICATES, &error);
    if (*out_root) return TN_OK;
    return tn_fail(why, TN_INVALID, "%s, line %d: %s.", file->path, error.line, error.text);
}
