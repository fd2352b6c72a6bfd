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

/// Whether `node` only repeats each pixel a whole number of times, as feature pyramids do.
static bool is_zoom(const tn_node* node) {
    if (node->op != TN_OP_RESIZE || node->resize->kind != TN_RESIZE_NEAREST) return false;
    const tn_tensor* x = node->inputs[0];
    const tn_tensor* y = node->outputs[0];
    return node->resize->coordinates != TN_COORDINATES_ALIGN_CORNERS &&
           y->dims[1] % x->dims[1] == 0 && y->dims[2] % x->dims[2] == 0 &&
           (size_t)y->dims[3] * tn_dtype_size(y->dtype) >= ZOOM_MIN_BYTES;
}

/// The chain can read a zoom's input in place of its result, if nothing else needs that.
static void take_zoom(chain* self, cpu_match* match, const tn_node* node) {
    if (!node || !is_zoom(node) || node->outputs[0]->use_count != 1 ||
        self->count == CPU_PROGRAM_MAX_NODES ||
        !tn_same_shape(node->outputs[0], self->nodes[0]->outputs[0])) {
        return;
    }
    const tn_tensor* x = node->inputs[0];
    if ((self->zoomed && !tn_same_shape(x, self->zoomed)) || !cpu_match_take(match, node)) return;
    self->nodes[self->count++] = node;
    self->zoomed = x;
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
