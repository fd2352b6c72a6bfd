#include "outputs.h"

#include <dirent.h>
#include <math.h>
#include <stdlib.h>

#include "base/allocation.h"
#include "base/elements.h"
#include "base/json.h"
#include "base/report.h"
#include "demo/spectrogram.h"
#include "files/npy.h"
#include "files/writing.h"

enum { TOP_CLASSES = 5 };

/// NaN is counted apart. The three values are NaN if there is nothing else.
typedef struct summary {
    double min;
    double max;
    double mean;
    int64_t nans;
} summary;

typedef struct scored_class {
    double score;
    size_t index;
} scored_class;

static const tn_tensor* result_at(const cli_session* session, uint32_t index) {
    return tn_context_output(session->context, session->results[index]);
}

/// The output under the name that the model declares.
static tn_tensor named_output(const cli_session* session, uint32_t index) {
    tn_tensor output = *result_at(session, index);
    output.name = session->info->outputs[session->results[index]]->name;
    return output;
}

static char* output_path(const char* directory, uint32_t index) {
    return format_text("%s/output_%u.npy", directory, index);
}

/// A file with the name of an output that this run does not have would pass for one of its own.
static tn_status retire_surplus(const char* directory, const char* name, uint32_t count,
                                tn_message* why) {
    const char* number = name + strcspn(name, "0123456789");
    const unsigned long index = strtoul(number, NULL, 10);
    char expected[48];
    snprintf(expected, sizeof expected, "output_%lu.npy", index);
    if (strcmp(name, expected) != 0 || index < count) return TN_OK;
    char* path = format_text("%s/%s", directory, name);
    const tn_status status =
        npy_is_from_tenon(path)
            ? file_retire(path, why)
            : tn_fail(why, TN_INVALID,
                      "%s would pass for an output of this run, and may not be one of an earlier "
                      "run. Move it, or write the outputs elsewhere.",
                      path);
    free(path);
    return status;
}

tn_status outputs_claim(const cli_session* session, const char* directory, tn_message* why) {
    if (!directory) return TN_OK;
    const uint32_t count = session->result_count;
    tn_status status = directory_create(directory, why);
    for (uint32_t i = 0; i < count && status == TN_OK; i++) {
        char* path = output_path(directory, i);
        status = claim_output(path, &npy_kind, why);
        free(path);
    }
    DIR* listing = opendir(directory);
    for (const struct dirent* entry; status == TN_OK && listing && (entry = readdir(listing));) {
        status = retire_surplus(directory, entry->d_name, count, why);
    }
    if (listing) closedir(listing);
    spectrogram_retire(directory);
    return status;
}

tn_status outputs_write(const cli_session* session, const char* directory, tn_message* why) {
    tn_status status = TN_OK;
    for (uint32_t i = 0; directory && i < session->result_count && status == TN_OK; i++) {
        char* path = output_path(directory, i);
        status = npy_write(path, result_at(session, i), why);
        free(path);
    }
    return status;
}

static summary summarise(const tn_tensor* tensor) {
    summary result = {NAN, NAN, NAN, 0};
    double sum = 0;
    const int64_t count = tn_tensor_count(tensor);
    for (int64_t i = 0; i < count; i++) {
        const double value = element_real(tensor, i);
        result.min = fmin(result.min, value);
        result.max = fmax(result.max, value);
        result.nans += isnan(value) != 0;
        sum += isnan(value) ? 0 : value;
    }
    if (count > result.nans) result.mean = sum / (double)(count - result.nans);
    return result;
}

void outputs_print(const cli_session* session) {
    for (uint32_t i = 0; i < session->result_count; i++) {
        const tn_tensor output = named_output(session, i);
        const summary values = summarise(&output);
        printf("output %u ", i);
        print_tensor(&output, tn_symbols_at(NULL, 0));
        if (!isnan(values.min)) {
            printf(", min %.6g, max %.6g, mean %.6g", values.min, values.max, values.mean);
        }
        if (values.nans) printf(", %lld NaN", (long long)values.nans);
        puts(tn_is_quantized(&output) ? " (dequantized)" : "");
    }
}

json_t* outputs_json(const cli_session* session) {
    json_t* outputs = json_array();
    for (uint32_t i = 0; i < session->result_count; i++) {
        const tn_tensor output = named_output(session, i);
        const summary values = summarise(&output);
        json_t* entry = json_tensor(&output);
        json_object_set_new(entry, "min", json_measure(values.min));
        json_object_set_new(entry, "max", json_measure(values.max));
        json_object_set_new(entry, "mean", json_measure(values.mean));
        json_object_set_new(entry, "nans", json_integer(values.nans));
        json_array_append_new(outputs, entry);
    }
    return outputs;
}

json_t* outputs_fallbacks(const cli_session* session) {
    json_t* list = json_array();
    const tn_fallback* fallback;
    for (uint32_t i = 0; (fallback = tn_context_fallback(session->context, i)); i++) {
        json_array_append_new(
            list,
            json_pack("{s:o, s:s, s:o, s:I}", "backend", json_text(fallback->backend), "kind",
                      tn_fallback_kind_name(fallback->kind), "reason", json_text(fallback->reason),
                      "nodes", (json_int_t)fallback->node_count));
    }
    return list;
}

static int best_first(const void* left, const void* right) {
    const scored_class* a = left;
    const scored_class* b = right;
    if (a->score != b->score) return a->score > b->score ? -1 : 1;
    return (a->index > b->index) - (a->index < b->index);
}

static json_t* rank_classes(const tn_tensor* scores, const label_list* labels, label_fit fit) {
    const size_t class_count = (size_t)tn_tensor_count(scores);
    scored_class* ranking = allocate(class_count, sizeof *ranking);
    size_t count = 0;
    for (size_t i = 0; i < class_count; i++) {
        const double score = element_real(scores, (int64_t)i);
        if (!isnan(score)) ranking[count++] = (scored_class){score, i};
    }
    qsort(ranking, count, sizeof *ranking, best_first);
    json_t* classes = json_array();
    for (size_t i = 0; i < count && i < TOP_CLASSES; i++) {
        json_t* entry = json_pack("{s:I, s:o, s:o}", "index", (json_int_t)ranking[i].index, "label",
                                  json_text(labels_name(labels, fit, (int64_t)ranking[i].index)),
                                  "score", json_measure(ranking[i].score));
        json_array_append_new(classes, entry);
    }
    free(ranking);
    return classes;
}

tn_status outputs_classify(const cli_session* session, const label_list* labels,
                           json_t** out_classes, tn_message* why) {
    const tn_tensor* best = NULL;
    label_fit best_fit = {LABELS_DO_NOT_FIT};
    for (uint32_t i = 0; i < session->result_count; i++) {
        const tn_tensor* scores = result_at(session, i);
        const label_fit fit = labels_fit(labels, tn_tensor_count(scores));
        // Boxes or maps could have about as many elements by chance.
        const bool is_row =
            scores->rank && scores->dims[scores->rank - 1] == tn_tensor_count(scores);
        if (fit.match <= best_fit.match || (fit.match == LABELS_FIT_PART && !is_row)) continue;
        best = scores;
        best_fit = fit;
    }
    if (!best) {
        const tn_tensor* first = session->result_count ? result_at(session, 0) : NULL;
        tn_tensor_text shape;
        return labels_misfit(labels, first ? tn_tensor_describe(first, &shape) : "missing", why);
    }
    labels_explain(labels, best_fit, tn_tensor_count(best));
    *out_classes = rank_classes(best, labels, best_fit);
    return TN_OK;
}
