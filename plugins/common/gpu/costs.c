/// The cost extension: a roofline for each family of devices.
#include <math.h>
#include <tenon/numerics/work.h>

#include "elementwise/chain.h"
#include "extensions.h"

typedef struct family_rates {
    double operations_per_ns;  ///< For each compute unit, in a product.
    double bytes_per_ns;       ///< For each compute unit.
    uint32_t usual_units;      ///< For a device that does not say.
    double dispatch_ns;
    double partition_ns;
    double copy_bytes_per_ns;  ///< To or from the host. 8 is about what PCIe 3 gives.
    /// A product that would keep the device busy for this long leaves half of it idle.
    double filling_ns;
} family_rates;

/// The two CPU rows are rounded from PoCL and lavapipe, and NVIDIA's from an H200. The others are
/// about half of what the makers state for a middling device, and were not measured.
static const family_rates rates[GPU_FAMILIES] = {
    [GPU_GENERIC] = {20, 2, 4, 20e3, 300e3, 8},  [GPU_CPU_VECTOR] = {40, 8, 2, 8e3, 45e3, 8},
    [GPU_CPU_LANES] = {3, 1, 2, 30e3, 200e3, 8}, [GPU_MALI] = {25, 2, 6, 25e3, 400e3, 8},
    [GPU_ADRENO] = {150, 6, 2, 20e3, 400e3, 8},  [GPU_INTEL] = {8, 0.4, 64, 8e3, 100e3, 8},
    [GPU_AMD] = {150, 6, 32, 4e3, 50e3, 8},      [GPU_NVIDIA] = {340, 19, 32, 3e3, 25e3, 15, 7e3},
};

/// How many times as fast as in f32 the device multiplies for this node.
static double arithmetic_gain(const gpu_device* device, const tn_node* node) {
    const double matrix_gain = 3;
    const bool is_product = node->op == TN_OP_CONV2D || node->op == TN_OP_FULLY_CONNECTED ||
                            node->op == TN_OP_MATMUL || node->op == TN_OP_ATTENTION;
    if (!is_product || gpu_is_cpu(device)) return 1;
    const tn_dtype type = node->inputs[0]->dtype;
    const bool has_matrices = tn_dtype_size(type) == 1 ? device->features & GPU_MATRIX_I8
                                                       : (device->features & GPU_MATRIX) &&
                                                             gpu_allows(device, TN_ALLOW_FP16);
    return has_matrices ? matrix_gain : 1;
}

/// Attention reads and writes heads where they lie.
static bool moves_heads(const tn_node* node) {
    enum { WIDEST_HEAD = 256 };
    if (node->op != TN_OP_TRANSPOSE) return false;
    const tn_tensor* x = node->inputs[0];
    return tn_dtype_is_float(x->dtype) && x->rank >= 3 && x->rank <= 5 &&
           node->transpose->axes[x->rank - 1] == (int32_t)x->rank - 1 &&
           tn_tensor_channels(x) <= WIDEST_HEAD;
}

/// The share of its time that a node is likely to take once it is fused. Its neighbours cannot be
/// seen here. No share is 0, as the node may also stand alone.
static double fused_share(const tn_node* node) {
    if (moves_heads(node)) return 0.1;
    gpu_chain chain;
    if (!gpu_chain_start(&chain, node)) return 1;
    const bool is_bias_or_factor = node->op == TN_OP_BINARY && (tn_is_constant(node->inputs[0]) ||
                                                                tn_is_constant(node->inputs[1]));
    return is_bias_or_factor ? 0.1 : 0.5;
}

/// The products that make queries, keys and values of one input are one dispatch.
static bool may_share_dispatch(const tn_node* node) {
    return (node->op == TN_OP_MATMUL || node->op == TN_OP_FULLY_CONNECTED) &&
           tn_dtype_is_float(node->inputs[0]->dtype) && node->inputs[0]->use_count >= 3 &&
           tn_is_constant(node->inputs[1]);
}

static double estimate(tn_device* base, const tn_node* node) {
    const gpu_device* device = (const gpu_device*)base;
    const family_rates* rate = &rates[device->family];
    if (node->op == TN_OP_RESHAPE) return 0;
    const double units = device->limits.units ? device->limits.units : rate->usual_units;
    const double arithmetic_ns =
        tn_node_operations(node) / rate->operations_per_ns / units / arithmetic_gain(device, node);
    const double busy = fmax(arithmetic_ns + sqrt(arithmetic_ns * rate->filling_ns),
                             tn_node_traffic(node) / rate->bytes_per_ns / units);
    if (!device->fuses) return rate->dispatch_ns + busy;
    return (rate->dispatch_ns / (may_share_dispatch(node) ? 3 : 1) + busy) * fused_share(node);
}

static void overheads(tn_device* base, tn_overheads* out_overheads) {
    const gpu_device* device = (const gpu_device*)base;
    const family_rates* rate = &rates[device->family];
    out_overheads->partition_ns = rate->partition_ns;
    out_overheads->transfer_ns = rate->dispatch_ns;
    out_overheads->transfer_ns_per_byte = device->unified ? 0 : 1 / rate->copy_bytes_per_ns;
}

const tn_cost_extension gpu_cost_extension = {sizeof gpu_cost_extension, estimate, overheads};

/// Until the driver has started, the GPU may be the fastest that there is. The start is NVIDIA's.
#define FORECAST(order)                                                                        \
    {                                                                                          \
        sizeof(tn_forecast_extension),                                                         \
            .preference = (order), .hardware = "gpu", .start_ns = 300e6, .partition_ns = 15e3, \
            .transfer_ns_per_byte = 1 / 60.0, .node_ns = 1.5e3, .ns_per_operation = 1 / 200e3, \
            .ns_per_byte = 1 / 4e3                                                             \
    }

const tn_forecast_extension gpu_forecast_extension = FORECAST(1);
const tn_forecast_extension gpu_second_choice_forecast = FORECAST(0);
