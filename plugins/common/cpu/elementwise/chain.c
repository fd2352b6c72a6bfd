// Gathers connected elementwise nodes into one program.
#include "elementwise/program.h"
#include "match.h"

/// A zoom makes rows of single pixels, which must fill cache lines for it to pay.
#define ZOOM_MIN_BYTES 64

/// Nodes of another shape stay out: a smaller one would be computed over and over.
static bool fits_chain(const tn_node* node, const tn_node* seed) {
    return node && tn_same_shape(node->outputs[0], seed->outputs[0]) &&
           cpu_map_supports(node, NULL) == TN_OK;
}

typedef struct chain {
    size_t count;
    const tn_node* nodes[CPU_PROGRAM_MAX_NODES];
    const tn_tensor* zoomed;  ///< The input of a resize among them. All have its height and width.
} chain;

static void extend_chain(chain* self, cpu_match* match, const tn_node* node) {
    if (self->count < CPU_PROGRAM_MAX_NODES && fits_chain(node, self->nodes[0]) &&
        cpu_match_take(match, node)) {
        self->nodes[self->count++] = node;
    }
}

/// The chain can read a zoom's input in place of its result, if nothing else needs that.
static void take_zoom(chain* self, cpu_match* match, const tn_node* node) {
    if (!node || !cpu_is_zoom(node, self->zoomed) || self->count == CPU_PROGRAM_MAX_NODES) return;
    const tn_tensor* y = node->outputs[0];
    // With factors of 1 its producer could join too, and would not fit once they are larger.
    if (tn_same_shape(node->inputs[0], y)) return;
    if (y->use_count != 1 || !tn_same_shape(y, self->nodes[0]->outputs[0]) ||
        (size_t)y->dims[3] * tn_dtype_size(y->dtype) < ZOOM_MIN_BYTES ||
        !cpu_match_take(match, node)) {
        return;
    }
    self->nodes[self->count++] = node;
    self->zoomed = node->inputs[0];
}

static void take_neighbours(chain* self, cpu_match* match, const tn_node* node) {
    for (uint32_t i = 0; i < node->input_count; i++) {
        const tn_node* producer = cpu_match_producer(match, node->inputs[i]);
        extend_chain(self, match, producer);
        take_zoom(self, match, producer);
    }
    cpu_consumers consumers = cpu_match_consumers(match, node->outputs[0]);
    for (const tn_node* reader = NULL; (reader = cpu_consumers_next(&consumers));) {
        extend_chain(self, match, reader);
    }
}

static bool chain_match(tn_device* device, cpu_match* match, const tn_node* seed) {
    (void)device;
    if (!fits_chain(seed, seed)) return false;
    chain self = {1, {seed}};
    // A node that would close a cycle can fit once the nodes on that cycle have joined.
    for (size_t before = 0; before < self.count;) {
        before = self.count;
        for (size_t i = 0; i < self.count; i++) take_neighbours(&self, match, self.nodes[i]);
    }
    return true;
}

const cpu_pattern cpu_chain_pattern = {chain_match, cpu_program_create};
