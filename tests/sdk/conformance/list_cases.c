/// Usage: list-cases SEED STRIDE
///
/// Prints a line for each numeric case of the quick level, and for one in STRIDE of those in the
/// standard level's series. It has the name, a digest of the graph and its data, the number of
/// choices that the case made and its family does not declare, and each choice that it made as
/// NAME=VALUE/COUNT. Tabs part them.
#include <common/fnv.h>
#include <inttypes.h>
#include <stdlib.h>

#include "conformance/draft.h"
#include "conformance/families.h"

#define ADD(hash, field) fnv64_add((hash), &(field), sizeof(field))

/// Of a large tensor, both ends are enough: it is drawn from one end to the other.
static uint64_t add_tensor(uint64_t hash, const tn_tensor* x) {
    enum { END = 4096 };
    hash = fnv64_add(ADD(hash, x->dtype), x->dims, x->rank * sizeof *x->dims);
    hash = ADD(ADD(hash, x->scale), x->zero_point);
    if (x->channel_scales)
        hash = fnv64_add(hash, x->channel_scales, (size_t)x->dims[x->channel_axis] * sizeof(float));
    const size_t bytes = x->data ? tn_tensor_bytes(x) : 0;
    if (bytes <= 2 * END) return fnv64_add(hash, x->data, bytes);
    return fnv64_add(fnv64_add(hash, x->data, END), (const char*)x->data + bytes - END, END);
}

/// The offset of four bytes of padding in the op's descriptor; 0 if it has none.
static size_t padding_of(tn_op op) {
    return op == TN_OP_SLICE ? 4 : op == TN_OP_RANDOM ? 12 : 0;
}

static uint64_t add_node(uint64_t hash, const tn_node* node) {
    hash = ADD(ADD(ADD(ADD(hash, node->op), node->rounding), node->clamp_min), node->clamp_max);
    hash = fnv64_add(hash, node->multipliers, node->multiplier_count * sizeof(double));
    for (uint32_t i = 0; i < node->input_count; i++) {
        if (node->inputs[i]) hash = ADD(hash, node->inputs[i]->id);
    }
    for (size_t at = 4; node->desc && at < *(const uint32_t*)node->desc; at += 4) {
        if (at != padding_of(node->op)) hash = fnv64_add(hash, (const char*)node->desc + at, 4);
    }
    return hash;
}

static void print_case(const test_case* test, uint64_t seed) {
    draft* d = draft_create(test, seed, 0);
    uint64_t hash = ADD(ADD(ADD(FNV64_START, d->random), d->condition), d->magnitude);
    for (uint32_t id = 0; id < d->tensor_count; id++)
        hash = add_tensor(ADD(hash, d->roles[id]), &d->tensors[id]);
    for (uint32_t i = 0; i < d->node_count; i++) hash = add_node(hash, &d->nodes[i]);
    for (uint32_t i = 0; i < d->output_count; i++) hash = ADD(hash, d->outputs[i]->id);
    const choice_list* choices = &d->choices;
    printf("%s\t%016" PRIx64 "\t%u", test->name, hash, choices->strays);
    for (uint32_t i = 0; i < choices->count; i++) {
        if (choices->names[i])
            printf("\t%s=%u/%u", choices->names[i], test->row[i], choices->sizes[i]);
    }
    putchar('\n');
    draft_destroy(d);
}

int main(int argc, char** argv) {
    if (argc != 3) return EXIT_FAILURE;
    const uint64_t seed = strtoull(argv[1], NULL, 10);
    const size_t stride = strtoull(argv[2], NULL, 10);
    catalogue all = {.level = LEVEL_STANDARD};
    families_spell_out(&all);
    for (size_t i = 0; i < all.count; i++) {
        const test_case* test = &all.cases[i];
        if (test->edge & BULK || (test->edge & SERIES && i % stride)) continue;
        print_case(test, seed);
    }
    free(all.cases);
    return all.is_incomplete;
}
