#include "samples.h"

#include <common/fnv.h>
#include <math.h>

#include "contract.h"
#include "direct.h"
#include "numeric.h"

/// The most work in a large sample, and in the only sample of a family that has no small one.
enum { LARGE_WORK = 100 * SMALL_WORK };

typedef struct case_facts {
    float work;  ///< 0 until it is known.
    bool has_weights;
} case_facts;

static bool sums_products(tn_op op) {
    return op == TN_OP_CONV2D || op == TN_OP_CONV3D || op == TN_OP_DEPTHWISE_CONV2D ||
           op == TN_OP_TRANSPOSE_CONV2D || op == TN_OP_FULLY_CONNECTED || op == TN_OP_MATMUL ||
           op == TN_OP_MATMUL_INTEGER || op == TN_OP_BLOCK_MATMUL || op == TN_OP_ATTENTION ||
           op == TN_OP_LSTM || op == TN_OP_QUANTIZED_LSTM || op == TN_OP_GRU;
}

double draft_work(const draft* d) {
    // An element costs a plain loop as much as several products, in indices and conversions.
    enum { PRODUCTS_PER_ELEMENT = 8 };
    double work = 1;
    for (uint32_t index = 0; index < d->node_count; index++) {
        const tn_node* node = &d->nodes[index];
        const tn_tensor* x = tn_node_input(node, 0);
        const double rows =
            x && sums_products(node->op)
                ? (double)tn_tensor_count(x) / fmax((double)tn_tensor_channels(x), 1)
                : 0;
        for (uint32_t i = 0; i < node->input_count; i++) {
            const double count = node->inputs[i] ? (double)tn_tensor_count(node->inputs[i]) : 0;
            work += count * (PRODUCTS_PER_ELEMENT + (i == 1 ? rows : 0));
        }
    }
    return work;
}

static case_facts facts_of(rig* owner, const test_case* test) {
    if (!owner->facts) owner->facts = must_allocate(owner->cases->count * sizeof *owner->facts);
    case_facts* facts = &owner->facts[test - owner->cases->cases];
    if (facts->work > 0) return *facts;
    draft* d = draft_create(test, owner->settings->seed, owner->settings->allow);
    facts->work = (float)draft_work(d);
    for (uint32_t id = 0; id < d->tensor_count; id++)
        facts->has_weights |= d->roles[id] == ROLE_CONSTANT && tn_tensor_count(&d->tensors[id]) > 1;
    draft_destroy(d);
    return *facts;
}

/// A check's way through its layer.
typedef struct sampler {
    rig* rig;
    const test_case* test;
    case_result* result;
    uint32_t count;
    bool has_bulk;
} sampler;

static bool has_failed(const sampler* self) {
    return self->result->outcome == OUTCOME_FAILED;
}

/// False if the case does not suit the check or the plugin.
static bool take(sampler* self, const test_case* sample) {
    const sampling kind = self->test->check->samples;
    if (has_failed(self)) return false;
    if ((kind == EACH_KERNEL_WITH_WEIGHTS || kind == EACH_KERNEL_WITHOUT_WEIGHTS) &&
        facts_of(self->rig, sample).has_weights != (kind == EACH_KERNEL_WITH_WEIGHTS))
        return false;
    if (!numeric_is_taken(self->rig, sample)) return false;
    self->test->check->run_on_sample(self->rig, sample, self->result);
    self->count++;
    return true;
}

/// The cases of one family and type, which lie together in the catalogue.
typedef struct kernel_cases {
    const test_case* first;
    uint32_t count;
} kernel_cases;

/// Moves on to the layer's next. Start from zero.
static bool next_kernel(const sampler* self, kernel_cases* kernel) {
    const test_case* first =
        kernel->first ? kernel->first + kernel->count : self->rig->cases->cases;
    while (first->family && strcmp(first->layer, self->test->subject) != 0) first++;
    if (!first->family || has_failed(self)) return false;
    *kernel = (kernel_cases){first, 1};
    while (first[kernel->count].family == first->family && first[kernel->count].type == first->type)
        kernel->count++;
    return true;
}

/// Families of the later levels have the sizes of real networks, or are many and much alike.
static bool is_basic(kernel_cases kernel) {
    return kernel.first->family->level == LEVEL_QUICK;
}

/// The first case with `edge` of up to `most` families, in any of `types`. Returns their number.
static uint32_t take_firsts(sampler* self, uint32_t types, uint32_t edge, uint32_t most) {
    enum { MOST_FAMILIES = 64 };
    const family* done[MOST_FAMILIES];
    uint32_t count = 0;
    for (kernel_cases kernel = {0};
         count < most && count < MOST_FAMILIES && next_kernel(self, &kernel);) {
        bool fresh = is_basic(kernel) && case_type_in(kernel.first->type, types);
        for (uint32_t i = 0; i < count; i++) fresh &= done[i] != kernel.first->family;
        for (uint32_t i = 0; i < kernel.count && fresh; i++) {
            fresh = kernel.first[i].edge != edge || !take(self, &kernel.first[i]);
            if (!fresh) done[count++] = kernel.first->family;
        }
    }
    return count;
}

static void take_one_of_each_class(sampler* self) {
    static const uint32_t classes[] = {FLOATS, ~(uint32_t)FLOATS};
    const sampling kind = self->test->check->samples;
    for (size_t i = 0; i < TN_COUNT(classes); i++) {
        if (kind == LARGE_OF_LAYER && take_firsts(self, classes[i], LARGE, 1)) continue;
        take_firsts(self, classes[i], 0, kind == ONE_OF_EACH_FAMILY ? UINT32_MAX : 1);
    }
}

/// Up to `most` cases with `edge`, which differ in broadcasts, biases, clamps and the like. Each
/// check and seed starts at another. A family without a small case gives its smallest.
static bool take_small(sampler* self, kernel_cases kernel, uint32_t edge, uint32_t most) {
    const char* name = self->test->check->name;
    const uint64_t start =
        (fnv64(name, strlen(name)) + fnv64(kernel.first->name, strlen(kernel.first->name))) >> 32;
    const test_case* smallest = NULL;
    double least = LARGE_WORK;
    double budget = SMALL_WORK;
    uint32_t taken = 0;
    for (uint32_t i = 0; i < kernel.count && taken < most; i++) {
        const test_case* sample =
            &kernel.first[(start + self->rig->settings->seed + i) % kernel.count];
        if (sample->edge != edge || (edge && !numeric_is_taken(self->rig, sample))) continue;
        const double work = facts_of(self->rig, sample).work;
        if (work <= budget && take(self, sample)) {
            taken++;
            if (self->rig->settings->level < LEVEL_DEEP) budget -= work;
        } else if (work > SMALL_WORK && work < least && numeric_is_taken(self->rig, sample)) {
            least = work;
            smallest = sample;
        }
    }
    return taken || (smallest && take(self, smallest));
}

/// The family's large case, or else one of its first with real sizes. A kernel may split only far
/// more, so the layer also gives one case in bulk.
static void take_large(sampler* self, kernel_cases kernel) {
    enum { MOST_TRIES = 2 };
    if (kernel.first->family->edges & IN_FULL) return;
    bool has_one = false;
    for (uint32_t i = 0; i < kernel.count; i++) {
        const test_case* sample = &kernel.first[i];
        if (sample->edge == LARGE) has_one |= take(self, sample);
        if ((sample->edge & ELEMENTS_1M) && !self->has_bulk) self->has_bulk = take(self, sample);
    }
    if (!case_type_in(kernel.first->type, F32 | QI8C) && self->rig->settings->level < LEVEL_DEEP)
        return;
    for (uint32_t i = 0, tries = 0; i < kernel.count && !has_one && tries < MOST_TRIES; i++) {
        const test_case* sample = &kernel.first[i];
        if (sample->edge != SIZES && (is_basic(kernel) || sample->edge)) continue;
        tries++;
        const double work = facts_of(self->rig, sample).work;
        has_one = work > SMALL_WORK && work <= LARGE_WORK / 10.0 && take(self, sample);
    }
}

static bool takes_numbered(const sampler* self, kernel_cases kernel) {
    for (uint32_t i = 0; i < kernel.count; i++) {
        if (!kernel.first[i].edge && numeric_is_taken(self->rig, &kernel.first[i])) return true;
    }
    return false;
}

static void take_each_kernel(sampler* self) {
    const sampling kind = self->test->check->samples;
    const conform_level level = self->rig->settings->level;
    const bool one_family =
        level == LEVEL_QUICK ||
        (level < LEVEL_DEEP && kind == EACH_HOST_KERNEL && plugin_is_remote(self->rig));
    uint32_t done = 0;
    for (kernel_cases kernel = {0}; next_kernel(self, &kernel);) {
        const case_type type = kernel.first->type;
        if (case_type_in(type, done)) continue;
        if (kind == EACH_KERNEL_SMALL_AND_LARGE && level > LEVEL_QUICK) take_large(self, kernel);
        if (!is_basic(kernel)) continue;
        const bool is_common = case_type_in(type, F32 | QU8 | QI8 | QI8C);
        const uint32_t most = level == LEVEL_DEEP ? UINT32_MAX : is_common && !one_family ? 3 : 1;
        // A narrow backend may take none of the numbered cases.
        const bool is_taken =
            take_small(self, kernel, 0, most) ||
            (!takes_numbered(self, kernel) && take_small(self, kernel, PAIRS, most));
        if (!is_taken || !one_family) continue;
        const uint32_t whole_class = case_type_in(type, FLOATS) ? FLOATS : ~(uint32_t)FLOATS;
        done |= level == LEVEL_QUICK ? whole_class : 1U << type;
    }
}

bool samples_run(rig* owner, const test_case* test, case_result* result) {
    sampler self = {owner, test, result};
    (test->check->samples < EACH_KERNEL ? take_one_of_each_class : take_each_kernel)(&self);
    return self.count;
}
