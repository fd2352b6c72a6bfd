#include "blocked.h"

#include <tenon/kit.h>

enum { TOO_FEW_BYTES = 1, PLAIN_COPY, READS_DENSE, NO_BYTES };

typedef struct device {
    tn_device base;
    int64_t fault;
} device;

typedef struct workload {
    tn_kit_workload base;
    const tn_node* node;
    int64_t fault;
} workload;

/// A layout is the number of channels in a block.
static int64_t place_of(const tn_tensor* tensor, int64_t index) {
    const int64_t block = (int64_t)tensor->layout;
    if (!block) return index;
    const int64_t channels = tn_tensor_channels(tensor);
    const int64_t rows = tn_tensor_count(tensor) / channels;
    return (index % channels / block * rows + index / channels) * block + index % channels % block;
}

static int64_t stored_count(const tn_tensor* tensor) {
    const int64_t block = (int64_t)tensor->layout;
    const int64_t channels = tn_tensor_channels(tensor);
    return tn_tensor_count(tensor) / channels * ((channels + block - 1) / block * block);
}

static uint64_t choose(tn_device* base, const tn_tensor* tensor, const tn_node* producer,
                       const tn_node* const* readers, uint32_t reader_count) {
    static const uint64_t layouts[] = {4, 8, 4, 0, 4};
    (void)base;
    (void)producer;
    // The readers' op and count change with the placement, for the same producer.
    return layouts[(tensor->id + (uint32_t)readers[0]->op + reader_count) % TN_COUNT(layouts)];
}

static size_t bytes(tn_device* base, const tn_tensor* tensor) {
    const int64_t fault = ((device*)base)->fault;
    if (fault == NO_BYTES) return 0;
    return fault == TOO_FEW_BYTES ? tn_tensor_bytes(tensor)
                                  : (size_t)stored_count(tensor) * sizeof(float);
}

static void to_dense(tn_device* base, const tn_tensor* tensor, const void* data, void* dense) {
    for (int64_t i = 0; i < tn_tensor_count(tensor); i++) {
        const int64_t from = ((device*)base)->fault == PLAIN_COPY ? i : place_of(tensor, i);
        ((float*)dense)[i] = ((const float*)data)[from];
    }
}

static float load(const workload* self, const tn_execution* execution, uint32_t input,
                  int64_t index) {
    const float* x = execution->inputs[input]->data;
    return x[self->fault == READS_DENSE ? index : place_of(self->node->inputs[input], index)];
}

static float joined(const workload* self, const tn_execution* execution, int64_t index) {
    const tn_node* node = self->node;
    const uint32_t axis = (uint32_t)node->along->axis;
    const uint32_t rank = node->outputs[0]->rank;
    const int64_t row = index / tn_dims_product(node->outputs[0], axis, rank);
    int64_t column = index % tn_dims_product(node->outputs[0], axis, rank);
    for (uint32_t i = 0;; i++) {
        const int64_t width = tn_dims_product(node->inputs[i], axis, rank);
        if (column < width) return load(self, execution, i, row * width + column);
        column -= width;
    }
}

static float element(const workload* self, const tn_execution* execution, int64_t index) {
    const tn_node* node = self->node;
    if (node->op == TN_OP_CONCAT) return joined(self, execution, index);
    const float a = load(self, execution, 0, index);
    if (node->op != TN_OP_BINARY) return node->op == TN_OP_UNARY ? -a : a;
    const float b = load(self, execution, 1, index);
    if (node->binary->kind == TN_BINARY_MUL) return a * b;
    return node->binary->kind == TN_BINARY_ADD ? a + b : a - b;
}

static tn_status execute(const tn_workload* base, const tn_execution* execution, tn_message* why) {
    (void)why;
    const workload* self = (const workload*)base;
    const tn_tensor* output = self->node->outputs[0];
    const int64_t channels = tn_tensor_channels(output);
    float* y = execution->outputs[0]->data;
    for (int64_t i = 0; i < tn_tensor_count(output); i++) {
        const int64_t at = place_of(output, i);
        y[at] = tn_kit_clamp(self->node, element(self, execution, i));
        if (!output->layout || i % channels != channels - 1) continue;
        for (int64_t pad = at + 1; pad % (int64_t)output->layout; pad++) y[pad] = NAN;
    }
    return TN_OK;
}

static void requirements(const tn_workload* base, tn_requirements* out_requirements) {
    const tn_node* node = ((const workload*)base)->node;
    if (node->op != TN_OP_CONCAT) out_requirements->in_place_inputs = 3;
    if (!node->has_clamp) out_requirements->flags = TN_WORKLOAD_ELIDABLE;
}

static tn_status supports(tn_device* base, const tn_node* node, tn_message* why) {
    (void)base;
    const tn_op op = node->op;
    const int32_t kind = op == TN_OP_BINARY ? node->binary->kind : 0;
    const bool combines =
        (kind == TN_BINARY_ADD || kind == TN_BINARY_SUB || kind == TN_BINARY_MUL) &&
        tn_same_shape(node->inputs[0], node->inputs[1]);
    const bool negates = op == TN_OP_UNARY && node->unary->kind == TN_UNARY_NEG;
    if (!combines && !negates && op != TN_OP_CLAMP && op != TN_OP_RESHAPE && op != TN_OP_CONCAT)
        return tn_decline(why, "it has no such kernel");
    return tn_kit_require_type(node, TN_F32, why);
}

static tn_status resize(tn_workload* base, tn_message* why) {
    return supports(NULL, ((workload*)base)->node, why);
}

static tn_status create(tn_device* base, const tn_node* node, tn_workload** out_workload,
                        tn_message* why) {
    static const tn_iworkload vtable = {sizeof vtable, execute, tn_kit_workload_destroy,
                                        .requirements = requirements, .resize = resize};
    workload* self = tn_kit_workload_new(base, &vtable, sizeof *self, why);
    if (!self) return TN_NO_MEMORY;
    self->node = node;
    self->fault = ((device*)base)->fault;
    *out_workload = &self->base.base;
    return TN_OK;
}

static tn_status open_device(const tn_host* host, uint32_t index, tn_device** out_device,
                             tn_message* why) {
    (void)index;
    device opened = {{host}};
    TN_TRY(tn_kit_option_integer(host, "fault", 0, NO_BYTES, &opened.fault, why));
    device* self = host->allocate(host, sizeof *self);
    if (!self) return tn_fail(why, TN_NO_MEMORY, "out of memory for a device");
    *self = opened;
    *out_device = &self->base;
    return TN_OK;
}

static void close_device(tn_device* base) {
    base->host->release(base->host, base);
}

static const void* extension(const char* id) {
    static const tn_layout_extension layout = {sizeof layout, choose, bytes, to_dense};
    return strcmp(id, TN_EXTENSION_LAYOUT) == 0 ? &layout : NULL;
}

const tn_plugin blocked_plugin = {
    TN_PLUGIN_HEADER,
    .known_minor = 1,
    .id = "blocked",
    .open_device = open_device,
    .close_device = close_device,
    .supports = supports,
    .create_workload = create,
    .extension = extension,
};

const tn_plugin* tn_plugin_entry(void) {
    return &blocked_plugin;
}
