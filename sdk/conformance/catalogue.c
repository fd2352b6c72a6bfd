#include "catalogue.h"

#include <stdlib.h>

#include "contract/contract.h"
#include "reproducer/bundle.h"

/// What models mostly use, and fast backends have kernels for.
#define COMMON_TYPES (F32 | QU8 | QI8 | QI8C)

static const family* const tables[] = {
    block_families,       cache_families,         convolution_families, detection_families,
    elementwise_families, graph_families,         indexing_families,    matrix_families,
    movement_families,    normalization_families, pooling_families,     quantization_families,
    random_families,      recurrent_families,     reduction_families,   roi_align_families,
    selection_families,
};

static const struct {
    const char* name;
    uint32_t edge;
    uint32_t types;  ///< Those that it tells something about. 0: one float and one integer type.
    uint32_t count;
} edges[] = {
    {"scalar", SCALAR, 0, 1},
    {"empty", EMPTY, 0, 1},
    {"rank8", RANK8, 0, 1},
    {"large", LARGE, 0, 1},
    {"special", SPECIAL, FLOATS | INTEGERS, 1},
    {"nonfinite", NONFINITE, FLOATS, 1},
    {"ties", TIES, QUANTIZED | QI8C | QU16, 2},  // One for each rounding.
    {"saturation", SATURATION, QUANTIZED | QI8C | QU16, 1},
};

/// Appends a case; only counts it while `cases` is NULL.
TN_PRINTF(3) static void add(catalogue* list, test_case test, const char* format, ...) {
    if (list->cases) {
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(test.name, sizeof test.name, format, arguments);
        va_end(arguments);
        list->cases[list->count] = test;
    }
    list->count++;
}

/// The types that get a family's edges of shape: its first, and its last common one.
static uint32_t shape_edge_types(const family* row) {
    const uint32_t common = row->types & COMMON_TYPES;
    const uint32_t first = 1U << __builtin_ctz(row->types);
    return common ? first | 1U << (31 - __builtin_clz(common)) : first;
}

static void add_family(catalogue* list, const family* row, case_type type) {
    if (row->level > list->level) return;
    test_case test = {.layer = row->layer, .type = type, .family = row};
    char stem[sizeof test.name];
    snprintf(stem, sizeof stem, "%s/%s_%s", row->layer, case_type_name(type), row->variant);
    const bool common = case_type_in(type, COMMON_TYPES) || !(row->types & COMMON_TYPES);
    const uint32_t count = common ? row->count : (row->count + 2) / 3;
    for (; test.number < count; test.number++) add(list, test, "%s_%u", stem, test.number);

    for (size_t i = 0; i < TN_COUNT(edges); i++) {
        const uint32_t wanted = edges[i].types ? edges[i].types : shape_edge_types(row);
        if (!(row->edges & edges[i].edge) || !case_type_in(type, wanted)) continue;
        test.edge = edges[i].edge;
        for (test.number = 0; test.number < edges[i].count; test.number++) {
            add(list, test, "%s_%s%s", stem, edges[i].name, test.number ? "_even" : "");
        }
    }
}

/// The first layer after `previous` in alphabetical order; NULL if there is none.
static const char* next_layer(const char* previous) {
    const char* next = NULL;
    for (size_t i = 0; i < TN_COUNT(tables); i++) {
        for (const family* row = tables[i]; row->layer; row++) {
            if (strcmp(row->layer, previous) <= 0) continue;
            if (!next || strcmp(row->layer, next) < 0) next = row->layer;
        }
    }
    return next;
}

static void add_layer(catalogue* list, const char* layer) {
    for (case_type type = 0; type < TYPE_COUNT; type++) {
        for (size_t i = 0; i < TN_COUNT(tables); i++) {
            for (const family* row = tables[i]; row->layer; row++) {
                if (strcmp(row->layer, layer) != 0 || !case_type_in(type, row->types)) continue;
                add_family(list, row, type);
            }
        }
    }
}

static void add_check(catalogue* list, const contract_check* check) {
    if (check->level > list->level) return;
    test_case test = {.layer = CONTRACT_LAYER, .type = TYPE_COUNT, .check = check};
    if (check->run) {
        add(list, test, CONTRACT_LAYER "/%s", check->name);
        return;
    }
    for (test.subject = next_layer(""); test.subject; test.subject = next_layer(test.subject)) {
        add(list, test, CONTRACT_LAYER "/%s_%s", check->name, test.subject);
    }
}

static void add_all(catalogue* list) {
    list->count = 0;
    for (const char* layer = next_layer(""); layer; layer = next_layer(layer)) {
        add_layer(list, layer);
    }
    for (const contract_check* check = contract_checks; check->name; check++) {
        add_check(list, check);
    }
}

tn_status catalogue_create(conform_level level, catalogue* out_catalogue, tn_message* why) {
    *out_catalogue = (catalogue){.level = level};
    add_all(out_catalogue);
    // The spare one ends the list with a row of zeros.
    out_catalogue->cases = calloc(out_catalogue->count + 1, sizeof(test_case));
    if (!out_catalogue->cases) return tn_fail(why, TN_NO_MEMORY, "out of memory for the cases");
    add_all(out_catalogue);
    return TN_OK;
}

tn_status catalogue_for(const conform_settings* settings, catalogue* out_catalogue,
                        tn_message* why) {
    if (!settings->reproducer) return catalogue_create(settings->level, out_catalogue, why);
    if (is_bundle(settings->reproducer))
        return bundle_list(settings->reproducer, out_catalogue, why);
    test_case* only = malloc(sizeof *only);
    if (!only) return tn_fail(why, TN_NO_MEMORY, "out of memory");
    *only = (test_case){.name = "reproducer/step", "reproducer", TYPE_COUNT};
    *out_catalogue = (catalogue){.count = 1, .cases = only};
    return TN_OK;
}
