/// The backend "dense" runs f32 fully connected layers. It is in C++17, and shows a workload that
/// packs its weights once, takes new sizes, and uses several cores. To build it:
///
///     c++ -O2 -shared -fPIC dense.cpp -o libtenon-dense.so $(pkg-config --cflags --libs
///     tenon-plugin)
///
/// Tenon is C, so no exception may leave a function that it calls.
#include <tenon/kit.h>

namespace {

/// The outputs that are summed side by side, which the compiler turns into vector code.
constexpr int64_t panel_width = 8;

struct dense {
    tn_kit_workload base;
    const tn_node* node;
    const float* packed;  ///< The weights, as [panels, depth, panel_width].
    int64_t depth;
    int64_t columns;
    int64_t rows;
};

int64_t panel_count(const dense* self) {
    return (self->columns + panel_width - 1) / panel_width;
}

/// One run. The workload does not change in it, since several contexts may run it at once.
struct job {
    const dense* self;
    const tn_execution* execution;
};

void multiply_panel(void* user, size_t item, uint32_t /*thread*/) {
    const auto [self, execution] = *static_cast<const job*>(user);
    if (tn_cancelled(execution)) return;
    const int64_t row = static_cast<int64_t>(item) / panel_count(self);
    const int64_t first = static_cast<int64_t>(item) % panel_count(self) * panel_width;
    const auto* x = static_cast<const float*>(execution->inputs[0]->data) + row * self->depth;
    const float* panel = self->packed + first * self->depth;
    float sums[panel_width] = {};
    for (int64_t k = 0; k < self->depth; k++) {
        for (int64_t n = 0; n < panel_width; n++) sums[n] += x[k] * panel[k * panel_width + n];
    }
    const bool has_bias = tn_node_input(self->node, 2);
    const auto* bias = has_bias ? static_cast<const float*>(execution->inputs[2]->data) : nullptr;
    auto* y = static_cast<float*>(execution->outputs[0]->data) + row * self->columns;
    for (int64_t n = first; n < first + panel_width && n < self->columns; n++) {
        y[n] = tn_kit_clamp(self->node, sums[n - first] + (bias ? bias[n] : 0));
    }
}

tn_status execute(const tn_workload* workload, const tn_execution* execution, tn_message* why) {
    job run = {reinterpret_cast<const dense*>(workload), execution};
    const auto items = static_cast<size_t>(run.self->rows * panel_count(run.self));
    execution->threads->parallel_for(execution->threads, items, multiply_panel, &run);
    return tn_cancelled(execution) ? tn_fail(why, TN_CANCELLED, "the run was cancelled") : TN_OK;
}

/// Tenon need not keep the weights, as they are packed.
void requirements(const tn_workload* /*workload*/, tn_requirements* out_requirements) {
    out_requirements->packed_inputs = 1U << 1;
}

/// Works out all that depends on the input's size.
tn_status resize(tn_workload* workload, tn_message* /*why*/) {
    auto* self = reinterpret_cast<dense*>(workload);
    const tn_tensor* y = self->node->outputs[0];
    self->rows = tn_dims_product(y, 0, y->rank - 1);
    return TN_OK;
}

const tn_iworkload vtable =
    TN_KIT_SIZED(tn_iworkload, .execute = execute, .destroy = tn_kit_workload_destroy,
                 .requirements = requirements, .resize = resize);

/// Is called only if these weights have not been packed before. `packed` arrives zeroed.
tn_status pack(void* user, void* packed, tn_message* /*why*/) {
    const auto* self = static_cast<const dense*>(user);
    const auto* weights = static_cast<const float*>(self->node->inputs[1]->data);
    for (int64_t n = 0; n < self->columns; n++) {
        float* panel = static_cast<float*>(packed) + (n - n % panel_width) * self->depth;
        for (int64_t k = 0; k < self->depth; k++) {
            panel[k * panel_width + n % panel_width] = weights[n * self->depth + k];
        }
    }
    return TN_OK;
}

tn_status prepare(dense* self, const tn_node* node, tn_message* why) {
    self->node = node;
    self->columns = node->inputs[1]->dims[0];
    self->depth = node->inputs[1]->dims[1];
    tn_pack_request request = TN_KIT_SIZED(tn_pack_request, .source_count = 1, .fill = pack);
    request.sources = &node->inputs[1];
    // The same bytes in another shape are packed differently.
    request.tag = &self->depth;
    request.tag_size = sizeof self->depth;
    request.bytes =
        static_cast<size_t>(panel_count(self) * panel_width * self->depth) * sizeof(float);
    request.user = self;
    const void* packed = nullptr;
    TN_TRY(self->base.host->pack(self->base.host, &request, &packed, why));
    self->packed = static_cast<const float*>(packed);
    return resize(&self->base.base, why);
}

tn_status create(tn_device* device, const tn_node* node, tn_workload** out_workload,
                 tn_message* why) {
    auto* self = static_cast<dense*>(tn_kit_workload_new(device, &vtable, sizeof(dense), why));
    if (!self) return TN_NO_MEMORY;
    const tn_status status = prepare(self, node, why);
    if (status == TN_OK) {
        *out_workload = &self->base.base;
    } else {
        tn_kit_workload_destroy(&self->base.base);
    }
    return status;
}

tn_status supports(tn_device* /*device*/, const tn_node* node, tn_message* why) {
    if (!tn_is_constant(node->inputs[1])) return tn_decline(why, "the weights are not constant");
    return tn_kit_require_type(node, TN_F32, why);
}

const tn_kit_op ops[] = {
    TN_KIT_OP(TN_OP_FULLY_CONNECTED, .supports = supports, .create = create,
              .flags = TN_KIT_CLAMPS),
};

}  // namespace

TN_KIT_BACKEND(ops, .id = "dense", .description = "Fully connected layers in f32", .known_minor = 1,
               .rank = 200)
