/// The two kinds of label file. Each fills a list in the file's order.
#ifndef TENON_CLI_FILES_LABEL_FORMATS_H
#define TENON_CLI_FILES_LABEL_FORMATS_H

#include <jansson.h>

#include "files/labels.h"

/// One name a line, or a number and a name on each. It writes to `text`.
void labels_from_lines(char* text, label_list* list);

/// A list, a map in either direction, or an object that has one of those as a member.
tn_status labels_from_json(json_t* root, label_list* list, tn_message* why);

/// The number that `text` starts with, and its end; NULL if there is none, or it is huge.
const char* label_number(const char* text, int64_t* out_number);

#endif
