/// Class names, and how they fit the scores of an output.
#ifndef TENON_CLI_FILES_LABELS_H
#define TENON_CLI_FILES_LABELS_H

#include "files/file.h"

typedef struct label {
    int64_t number;  ///< The one that the file gives it, or else its position.
    char* name;
    char* line;  ///< Its whole line, where the number may be the name's first word; or NULL.
    size_t position;
} label;

typedef struct label_list {
    const char* path;
    label* labels;  ///< Sorted by number.
    size_t count;
} label_list;

/// How closely labels fit a number of classes, from worst to best.
typedef enum label_match {
    LABELS_DO_NOT_FIT,
    LABELS_FIT_PART,        ///< Their numbers leave gaps, also at the end.
    LABELS_FIT_BACKGROUND,  ///< Only they, or only the model, have a background class.
    LABELS_FIT_EXACTLY,
} label_match;

typedef struct label_fit {
    label_match match;
    int64_t offset;    ///< A class's index plus this is its label's number.
    bool whole_lines;  ///< Or else each class has the line at its position.
} label_fit;

/// Reads lines of text or JSON. Call `labels_release` even after a failure.
tn_status labels_read(const char* path, label_list* out_labels, tn_message* why);
void labels_release(label_list* labels);

label_fit labels_fit(const label_list* labels, int64_t classes);

/// Tells the user if `fit` adds or drops a background class.
void labels_explain(const label_list* labels, label_fit fit, int64_t classes);

/// Fails because the labels fit no output. `first` describes the model's first.
tn_status labels_misfit(const label_list* labels, const char* first, tn_message* why);

/// The name of class `index`; "" for one that the file leaves out.
const char* labels_name(const label_list* labels, label_fit fit, int64_t index);

#endif
