/// Which layers compute in f16, where the application allows that and the CPU can.
#ifndef TENON_CPU_DENSE_HALF_H
#define TENON_CPU_DENSE_HALF_H

#include "layer.h"
#include "match.h"

/// The level whose kernels run `layer`: the device's own, or its `half`.
const cpu_level* cpu_level_for_layer(const cpu_device* device, const cpu_layer* layer);

/// The core lowers an op on f16 tensors to one on f32 between casts. This takes those casts into
/// the group and the layer, if its kernels can read and write the f16 tensors themselves.
void cpu_absorb_half_casts(const cpu_device* device, cpu_match* match, cpu_layer* layer);

#endif
