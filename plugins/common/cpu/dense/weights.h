/// A layer's weights: packed once if they are constant, and otherwise in scratch at each run.
#ifndef TENON_CPU_DENSE_WEIGHTS_H
#define TENON_CPU_DENSE_WEIGHTS_H

#include <string.h>

#include "device.h"
#include "panels.h"

/// Where the weights lie in their tensor, and how they are arranged in the panels. It is the tag
/// of the packed weights, so it holds nothing that depends on the shape of the activations.
typedef struct cpu_weights_layout {
    cpu_panels panels;
    size_t kernel[2];  ///< Taps down and across.
    size_t channels;   ///< The depth of one tap.
    size_t group_stride;
    size_t column_stride;
    size_t tap_stride;
    size_t channel_stride;
    /// Along each axis, taps that are this far apart are packed together: the phases of a
    /// transposed convolution. 1 keeps their order.
    size_t period[2];
    /// Not 0: the taps are transformed for Winograd tiles of this many points an axis.
    size_t winograd_points;
} cpu_weights_layout;

typedef struct cpu_weights {
    cpu_weights_layout layout;
    const float* packed;  ///< NULL unless they are constant.
} cpu_weights;

/// Compares their bytes, as the host does with tags.
static inline bool cpu_same_layout(const cpu_weights_layout* a, const cpu_weights_layout* b) {
    return memcmp(a, b, sizeof *a) == 0;
}

/// Of matrices that are [depth][columns], or if `transposed` the other way round.
cpu_weights_layout cpu_matrix_layout(const cpu_dense_kernels* kernels, size_t matrices,
                                     size_t columns, size_t depth, bool transposed);

/// The floats or f16 that the packed weights take.
size_t cpu_weights_size(const cpu_weights_layout* layout);

/// Where the packed weights of a Winograd layer have `tap` of a panel untransformed, as
/// [channel][width]. The transform rounds, so it cannot be undone.
size_t cpu_winograd_tap_offset(const cpu_weights_layout* layout, const cpu_panel* panel,
                               size_t tap);

/// Packs `tensor` through the host, if it is constant.
tn_status cpu_weights_prepare(tn_device* device, cpu_weights* weights, const tn_tensor* tensor,
                              tn_message* why);

/// Packs weights that arrive with a run.
void cpu_weights_pack(const cpu_level* level, const cpu_weights_layout* layout, const float* source,
                      float* packed, const tn_execution* execution);

#endif
