#include "families.h"

#include <common/fnv.h>

#include "draft.h"

/// What models mostly use, and fast backends have kernels for.
#define COMMON_TYPES (F32 | QU8 | QI8 | QI8C)

static const family* const tables[] = {
    attention_families,    block_families,       convolution_families,   detection_families,
    elementwise_families,  fusion_families,      graph_families,         indexing_families,
    matrix_families,       movement_families,    normalization_families, pooling_families,
    quantization_families, random_families,      recurrent_families,     reduction_families,
    roi_align_families,    selection_families,   chain_families,         sparse_families,
    lookalike_families,    accumulator_families,
};

static const struct {
    const char* name;
    uint32_t edge;
    uint32_t types;  ///< Those that it tells something about. 0: the family's main ones.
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

/// A family takes the first row of each theme that names its layer.
static const struct {
    uint32_t theme;
    uint32_t edges;  ///< Those that the family must have.
    const char* name;
    const char* layers;  ///< Each between spaces.
    uint32_t count;      ///< For each common type.
    uint32_t rare_count;
} themes[] = {
    {RUNS, 0, "runs", " softmax log_softmax arg_min_max top_k ", 42, 7},
    {RUNS, 0, "runs", " attention ", 28, 7},
    {RUNS, CROSSED, "runs", " reduce pooling2d ", 28, 4},
    {RUNS, CROSSED, "runs", " mean cumsum convolution2d depthwise_convolution2d batch_mat_mul ", 12,
     2},
    {RUNS, 0, "runs",
     " layer_norm rms_norm instance_normalization l2_normalization dynamic_quantize "
     "fully_connected block_matmul matmul_integer ",
     12, 2},
    {AXES, RANK8, "axes",
     " elementwise_binary logical_binary comparison select prelu fused transpose permute "
     "slice strided_slice pad tile broadcast_to reverse_v2 reduce mean batch_mat_mul ",
     8, 2},
    {AXES, 0, "axes", " elementwise_binary comparison pad ", 2, 1},
    {CUBE, CROSSED, "cube", " elementwise_binary ", 81, 8},
    {CUBE, RANK8, "cube",
     " select prelu fused transpose reduce mean concat splitter slice pad tile broadcast_to "
     "gather ",
     24, 2},
    {CUBE, 0, "cube",
     " elementwise_binary comparison softmax log_softmax arg_min_max layer_norm rms_norm "
     "batch_normalization l2_normalization strided_slice quantize dequantize ",
     6, 0},
    {RELATED, CROSSED, "scales", " elementwise_binary prelu fused ", 80, 40},
    {RELATED, 0, "scales", " elementwise_binary comparison fused ", 20, 5},
    {RELATED, 0, "scales", " activation quantize mean reduce softmax log_softmax l2_normalization ",
     8, 8},
    {INNER, 0, "inner", " graph ", 12, 6},
};

/// A family in one type.
typedef struct variant {
    catalogue* list;
    test_case test;
    char stem[sizeof(((test_case*)0)->name)];
    bool is_common;
    bool is_first;
    bool is_main;  ///< The family's first type, or its last common one.
    bool is_crossed;
} variant;

static void add_edges(const variant* self) {
    test_case test = self->test;
    for (size_t i = 0; i < TN_COUNT(edges); i++) {
        const bool suits = edges[i].types ? case_type_in(test.type, edges[i].types) : self->is_main;
        if (!(test.family->edges & edges[i].edge) || !suits) continue;
        test.edge = edges[i].edge;
        for (test.number = 0; test.number < edges[i].count; test.number++) {
            catalogue_add(self->list, &test, "%s_%s%s", self->stem, edges[i].name,
                          test.number ? "_even" : "");
        }
    }
}

/// The rows for `standard` come first, so that each has one name at both levels. Returns whether
/// the family has cases in bulk.
static bool add_series(const variant* self, uint32_t series, const char* word, coverage standard,
                       coverage deep) {
    const bool is_deep = self->list->level == LEVEL_DEEP;
    if (standard == COVER_NOTHING && !is_deep) return false;
    test_case test = self->test;
    test.edge = series;
    const choice_list found = draft_rehearse(&test);
    const uint32_t lead = choice_list_find(&found, SUBJECT_CHOICE);
    if (series != PAIRS && lead == found.count) return found.takes_bulk;

    covering array;
    covering_begin(&array, found.count, found.sizes, fnv64(self->stem, strlen(self->stem)));
    const coverage stages[] = {standard, is_deep ? deep : COVER_NOTHING};
    for (size_t i = 0; i < TN_COUNT(stages); i++) {
        covering_require(&array, stages[i], lead);
        // Where each dimension has one case, that is its longest.
        if (series == SIZES && i == 0 && standard == COVER_LEAD && self->is_common)
            covering_require_first(&array, lead, choice_list_find(&found, LENGTH_CHOICE));
        for (; covering_next(&array, test.row); test.number++) {
            catalogue_add(self->list, &test, "%s_%s%u", self->stem, word, test.number);
        }
    }
    return found.takes_bulk;
}

static void add_bulk(const variant* self) {
    test_case test = self->test;
    const uint32_t asked = test.family->edges;
    const bool is_deep = self->list->level == LEVEL_DEEP;
    const bool is_large = asked & LARGE;
    test.edge = ELEMENTS_1M;
    if (is_large && (self->is_first || (self->is_main && self->is_crossed) || is_deep))
        catalogue_add(self->list, &test, "%s_1m", self->stem);
    test.edge = ELEMENTS_16M;
    if ((asked & ELEMENTS_16M && self->is_first) || (is_large && self->is_main && is_deep))
        catalogue_add(self->list, &test, "%s_16m", self->stem);
    test.edge = BYTES_2G;
    // The reference backend would widen 8-bit weights to four times their size.
    if (asked & BYTES_2G && self->is_main && test.type != TYPE_QI8C && is_deep)
        catalogue_add(self->list, &test, "%s_2gib", self->stem);
}

static void add_themes(const variant* self) {
    test_case test = self->test;
    char word[64];
    snprintf(word, sizeof word, " %s ", test.layer);
    uint32_t done = case_type_in(test.type, QUANTIZED) ? 0 : RELATED;
    for (size_t i = 0; i < TN_COUNT(themes); i++) {
        if (done & themes[i].theme || themes[i].edges & ~test.family->edges ||
            !strstr(themes[i].layers, word))
            continue;
        done |= test.edge = themes[i].theme;
        const bool in_full = self->is_common || self->list->level == LEVEL_DEEP;
        const uint32_t count = in_full ? themes[i].count : themes[i].rare_count;
        for (test.number = 0; test.number < count; test.number++)
            catalogue_add(self->list, &test, "%s_%s%u", self->stem, themes[i].name, test.number);
    }
}

/// Long cases take the time, so the standard level spends them on the families that models use.
static void add_all_series(const variant* self) {
    const coverage in_full = self->is_common ? COVER_LEAD_PAIRS : COVER_LEAD;
    const coverage once = self->is_common ? COVER_LEAD : COVER_NOTHING;
    const coverage sizes = self->is_crossed ? in_full : once;
    const coverage pairs = self->is_common ? COVER_PAIRS : COVER_VALUES;
    const bool takes_bulk = add_series(self, PAIRS, "pairs", pairs, COVER_PAIRS);
    add_series(self, SIZES, "sizes", sizes, in_full);
    add_series(self, VALUES, "values", in_full, COVER_LEAD_PAIRS);
    if (takes_bulk) add_bulk(self);
    add_themes(self);
}

static void add_family(catalogue* list, const family* row, case_type type) {
    if (row->level > list->level) return;
    const uint32_t common = row->types & COMMON_TYPES;
    variant self = {list, {.layer = row->layer, .type = type, .family = row}};
    snprintf(self.stem, sizeof self.stem, "%s/%s_%s", row->layer, case_type_name(type),
             row->variant);
    self.is_common = case_type_in(type, common) || !common;
    self.is_first = (int)type == __builtin_ctz(row->types);
    self.is_main = self.is_first || (common && (int)type == 31 - __builtin_clz(common));
    self.is_crossed = row->edges & CROSSED;

    const uint32_t count =
        self.is_common || row->edges & IN_FULL ? row->count : (row->count + 2) / 3;
    for (test_case test = self.test; test.number < count; test.number++) {
        catalogue_add(list, &test, "%s_%u", self.stem, test.number);
    }
    add_edges(&self);
    if (list->level >= LEVEL_STANDARD && !(row->edges & NO_SERIES)) add_all_series(&self);
}

const char* next_layer(const char* previous) {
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
                if (!case_type_in(type, row->types) || strcmp(row->layer, layer) != 0) continue;
                add_family(list, row, type);
            }
        }
    }
}

void families_spell_out(catalogue* list) {
    for (const char* layer = next_layer(""); layer; layer = next_layer(layer)) {
        add_layer(list, layer);
    }
}
