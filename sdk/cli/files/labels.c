#include "files/labels.h"

#include <stdlib.h>
#include <string.h>

#include "base/allocation.h"
#include "base/json.h"
#include "base/report.h"

/// Ends the line at `*text` in place, without the blanks around it, and moves on to the next.
static const char* take_line(char** text) {
    char* start = *text + strspn(*text, " \t");
    char* end = start + strcspn(start, "\r\n");
    *text = end + (strncmp(end, "\r\n", 2) == 0 ? 2 : *end != 0);
    while (end > start && (end[-1] == ' ' || end[-1] == '\t')) end--;
    *end = 0;
    return start;
}

tn_status labels_read(const char* path, label_list* out_labels, tn_message* why) {
    *out_labels = (label_list){0};
    TN_TRY(file_read_small(path, &out_labels->file, why));
    char* text = NULL;
    TN_TRY(file_text(&out_labels->file, &text, why));
    // An old Windows editor saves accents in its code page.
    if (!is_utf8(text, strlen(text)))
        notice("%s is not UTF-8, so some letters are lost. Save it as UTF-8.", path);
    out_labels->names = allocate(out_labels->file.size, sizeof(char*));
    for (size_t line = 0; *text; line++) {
        out_labels->names[line] = take_line(&text);
        if (*out_labels->names[line]) out_labels->count = line + 1;
    }
    if (out_labels->count) return TN_OK;
    return tn_fail(why, TN_INVALID, "%s holds no labels. Give one class name a line.", path);
}

void labels_release(label_list* labels) {
    free(labels->file.data);
    free(labels->names);
}
