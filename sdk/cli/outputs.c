#include "outputs.h"

#include <math.h>
#include <stdlib.h>

#include "base/allocation.h"
#include "base/elements.h"
#include "base/json.h"
#include "base/report.h"
#include "files/npy.h"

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

/// The output under the name that the model declares.
static tn_tensor named_output(const cli_session* session, uint32_t index) {
    tn_tensor output = *tn_context_output(session->context, index);
    output.name = session->info->outputs[index]->name;
    return output;
}

tn_status outputs_write(const cli_session* session, const char* directory, tn_message* why) {
    tn_status status = directory_create(directory, why);
    for (uint32_t i = 0; i < session->info->output_count && status == TN_OK; i++) {
        char* path = format_text("%s/output_%u.npy", directory, i);
        status = npy_write(path, tn_context_output(session->context, i), why);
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
    for (uint32_t i = 0; i < session->info->output_count; i++) {
        const tn_tensor output = named_output(session, i);
        const summary values = summarise(&output);
        printf("output %u ", i);
        print_tensor(&output);
        if (!isnan(values.min)) {
            printf(", min %.6g, max %.6g, mean %.6g", values.min, values.max, values.mean);
        }
        if (values.nans) printf(", %lld NaN", (long long)values.nans);
        puts(tn_is_quantized(&output) ? " (dequantized)" : "");
    }
}

json_t* outputs_json(const cli_session* session) {
    json_t* outputs = json_array();
    for (uint32_t i = 0; i < session->info->output_count; i++) {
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

static int best_first(const void* left, const void* right) {
    const scored_class* a = left;
    const scored_class* b = right;
    if (a->score != b->score) return a->score > b->score ? -1 : 1;
    return (a->index > b->index) - (a->index < b->index);
}

static json_t* rank_classes(const tn_tensor* scores, const label_list* labels) {
    scored_class* ranking = allocate(labels->count, sizeof *ranking);
    size_t count = 0;
    for (size_t i = 0; i < labels->count; i++) {
        const double score = element_real(scores, (int64_t)i);
        if (!isnan(score)) ranking[count++] = (scored_class){score, i};
    }
    qsort(ranking, count, sizeof *ranking, best_first);
    json_t* classes = json_array();
    for (size_t i = 0; i < count && i < TOP_CLASSES; i++) {
        json_t* entry = json_pack("{s:I, s:o, s:o}", "index", (json_int_t)ranking[i].index, "label",
                                  json_text(labels->names[ranking[i].index]), "score",
                                  json_measure(ranking[i].score));
        json_array_append_new(classes, entry);
    }
    free(ranking);
    return classes;
}

tn_status outputs_classify(const cli_session* session, const label_list* labels,
                           json_t** out_classes, tn_message* why) {
    const int64_t count = (int64_t)labels->count;
    for (uint32_t i = 0; i < session->info->output_count; i++) {
        const tn_tensor* scores = tn_context_output(session->context, i);
        if (tn_tensor_count(scores) != count) continue;
        *out_classes = rank_classes(scores, labels);
        return TN_OK;
    }
    const tn_tensor* first = tn_context_output(session->context, 0);
    tn_tensor_text shape;
    return tn_fail(why, TN_INVALID,
                   "%s holds %zu labels, but no output has that many scores (the first is %s). "
                   "Give one label for each class, a background class too.",
                   labels->file.path, labels->count,
                   first ? tn_tensor_describe(first, &shape) : "missing");
}
