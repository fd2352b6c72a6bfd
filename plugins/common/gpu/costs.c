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
} family_rates;

/// The two CPU rows are rounded from PoCL and lavapipe. The others are about half of what the
/// makers state for a middling device, and were not measured.
static const family_rates rates[GPU_FAMILIES] = {
    [GPU_GENERIC] = {20, 2, 4, 20e3, 300e3},  [GPU_CPU_VECTOR] = {40, 8, 2, 8e3, 45e3},
    [GPU_CPU_LANES] = {3, 1, 2, 30e3, 200e3}, [GPU_MALI] = {25, 2, 6, 25e3, 400e3},
    [GPU_ADRENO] = {150, 6, 2, 20e3, 400e3},  [GPU_INTEL] = {8, 0.4, 64, 8e3, 100e3},
    [GPU_AMD] = {150, 6, 32, 4e3, 50e3},      [GPU_NVIDIA] = {200, 6, 32, 3e3, 30e3},
};

static double estimate(tn_device* base, const tn_node* node) {
    const gpu_device* device = (const gpu_device*)base;
    const family_rates* rate = &rates[device->family];
    if (node->op == TN_OP_RESHAPE) return 0;
    const double units = device->limits.units ? device->limits.units : rate->usual_units;
    const double busy = fmax(tn_node_operations(node) / rate->operations_per_ns,
                             tn_node_traffic(node) / rate->bytes_per_ns) /
                        units;
    // Most of these end up in the kernel before them.
    gpu_chain chain;
    const bool is_fused = device->fuses && gpu_chain_start(&chain, node);
    return (rate->dispatch_ns + busy) * (is_fused ? 0.5 : 1);
}

static void overheads(tn_device* base, tn_overheads* out_overheads) {
    const gpu_device* device = (const gpu_device*)base;
    // About what PCIe 3 or a copy within shared memory gives.
    const double copy_bytes_per_ns = 8;
    out_overheads->partition_ns = rates[device->family].partition_ns;
    out_overheads->transfer_ns = rates[device->family].dispatch_ns;
    out_overheads->transfer_ns_per_byte = device->unified ? 0 : 1 / copy_bytes_per_ns;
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
