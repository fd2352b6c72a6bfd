#include "files/labels.h"

#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/report.h"
#include "files/json_file.h"
#include "files/label_formats.h"

/// A vocabulary may start with "[PAD]", and a printed Python dictionary with "{0: ".
static bool is_json(const char* text) {
    text += strspn(text, " \t\r\n");
    if (*text != '[' && *text != '{') return false;
    const char next = text[1 + strspn(text + 1, " \t\r\n")];
    return next && strchr(*text == '[' ? "\"[{]0123456789" : "\"}", next);
}

static tn_status parse(const file_contents* file, label_list* list, tn_message* why) {
    char* text = NULL;
    TN_TRY(file_text(file, &text, why));
    if (is_json(text)) {
        json_t* root = NULL;
        TN_TRY(json_file_parse(file, &root, why));
        const tn_status status = labels_from_json(root, list, why);
        json_decref(root);
        return status;
    }
    // An old Windows editor saves accents in its code page.
    if (!is_utf8(text, strlen(text))) {
        notice("%s is not UTF-8, so some letters are lost. Save it as UTF-8.", file->path);
    }
    labels_from_lines(text, list);
    return TN_OK;
}

static int by_number(const void* left, const void* right) {
    const label* a = left;
    const label* b = right;
    return (a->number > b->number) - (a->number < b->number);
}

tn_status labels_read(const char* path, label_list* out_labels, tn_message* why) {
    *out_labels = (label_list){path};
    file_contents file;
    TN_TRY(file_read_small(path, &file, why));
    const tn_status status = parse(&file, out_labels, why);
    free(file.data);
    TN_TRY(status);
    if (!out_labels->count) {
        return tn_fail(why, TN_INVALID, "%s holds no labels. Give one class name a line.", path);
    }
    qsort(out_labels->labels, out_labels->count, sizeof(label), by_number);
    return TN_OK;
}

void labels_release(label_list* labels) {
    for (size_t i = 0; i < labels->count; i++) {
        free(labels->labels[i].name);
        free(labels->labels[i].line);
    }
    free(labels->labels);
}

static bool is_background(const label* entry) {
    static const char* const names[] = {"bg",   "dummy",     "???",        "n/a",      "none",
                                        "void", "unlabeled", "unlabelled", "no object"};
    for (size_t i = 0; i < TN_COUNT(names); i++) {
        if (strcasecmp(entry->name, names[i]) == 0) return true;
    }
    return strcasestr(entry->name, "background") != NULL;
}

/// Where one label is missing, nothing says which. Only the models of these data sets are known to
/// put a background class first: PASCAL VOC, COCO and ImageNet.
static bool is_known_without_background(int64_t count) {
    return count == 20 || count == 90 || count == 1000;
}

static const label* find_repeat(const label_list* list) {
    for (size_t i = 1; i < list->count; i++) {
        if (list->labels[i].number == list->labels[i - 1].number) return &list->labels[i];
    }
    return NULL;
}

/// "30 km/h" and "50 km/h" only start with a number. Numbers from 0 that mostly are classes are a
/// numbering with a mistake in it.
static bool fit_as_whole_lines(const label_list* list, int64_t classes) {
    size_t within = 0;
    for (size_t i = 0; i < list->count; i++) {
        if (!list->labels[i].line) return false;
        within += list->labels[i].number < classes;
    }
    const bool is_numbering = list->labels[0].number == 0 && within * 2 > list->count;
    return (int64_t)list->count == classes && !is_numbering;
}

/// For labels numbered from 0 without gaps, which are one more or one fewer than the classes.
static label_fit fit_background(const label_list* list, int64_t classes) {
    const int64_t count = (int64_t)list->count;
    const bool starts_with_it = is_background(&list->labels[0]);
    const bool ends_with_it = is_background(&list->labels[count - 1]);
    if (count == classes + 1 && (starts_with_it || ends_with_it)) {
        return (label_fit){LABELS_FIT_BACKGROUND, starts_with_it};
    }
    if (count + 1 == classes && is_known_without_background(count) && !starts_with_it &&
        !ends_with_it) {
        return (label_fit){LABELS_FIT_BACKGROUND, -1};
    }
    return (label_fit){LABELS_DO_NOT_FIT};
}

static label_fit fit_by_number(const label_list* list, int64_t classes) {
    const int64_t first = list->labels[0].number;
    const int64_t last = list->labels[list->count - 1].number;
    const bool has_gaps = last - first >= (int64_t)list->count;
    if (last == classes - 1) return (label_fit){LABELS_FIT_EXACTLY};
    if (last == classes && first > 0) return (label_fit){LABELS_FIT_EXACTLY, 1};
    if (first == 0 && !has_gaps) return fit_background(list, classes);
    if (last == classes && is_background(&list->labels[0])) {
        return (label_fit){LABELS_FIT_BACKGROUND, 1};
    }
    // Labels that stop short of half the classes are those of another model.
    const bool fits_part = has_gaps && last < classes && 2 * (last + 1) >= classes;
    return (label_fit){fits_part ? LABELS_FIT_PART : LABELS_DO_NOT_FIT};
}

label_fit labels_fit(const label_list* labels, int64_t classes) {
    const label_fit fit = find_repeat(labels) ? (label_fit){0} : fit_by_number(labels, classes);
    if (fit.match == LABELS_FIT_EXACTLY || !fit_as_whole_lines(labels, classes)) return fit;
    return (label_fit){LABELS_FIT_EXACTLY, .whole_lines = true};
}

void labels_explain(const label_list* labels, label_fit fit, int64_t classes) {
    if (fit.match != LABELS_FIT_BACKGROUND) return;
    notice("%s holds %zu labels for %lld classes, so %s.", labels->path, labels->count,
           (long long)classes,
           fit.offset < 0 ? "class 0 is taken as the background" : "its background is left out");
}

tn_status labels_misfit(const label_list* labels, const char* first, tn_message* why) {
    const label* repeat = find_repeat(labels);
    if (repeat) {
        return tn_fail(why, TN_INVALID, "%s gives the number %lld to both \"%s\" and \"%s\".",
                       labels->path, (long long)repeat->number, repeat[-1].name, repeat->name);
    }
    char numbers[64] = "";
    const int64_t last = labels->labels[labels->count - 1].number;
    if (last >= (int64_t)labels->count) {
        snprintf(numbers, sizeof numbers, " numbered up to %lld", (long long)last);
    }
    return tn_fail(why, TN_INVALID,
                   "%s holds %zu labels%s, but no output has that many scores (the first is %s). "
                   "Give one label for each class, a background class too.",
                   labels->path, labels->count, numbers, first);
}

const char* labels_name(const label_list* labels, label_fit fit, int64_t index) {
    for (size_t i = 0; i < labels->count; i++) {
        const label* entry = &labels->labels[i];
        if (fit.whole_lines && (int64_t)entry->position == index) return entry->line;
        if (!fit.whole_lines && entry->number == index + fit.offset) return entry->name;
    }
    return index == 0 && labels->labels[0].number == 1 + fit.offset ? "background" : "";
}
