/// Rows from CLTuner. They were measured on other kernels, so they are only candidates.
#ifndef TENON_GPU_TUNER_FOREIGN_H
#define TENON_GPU_TUNER_FOREIGN_H

#include "op.h"

/// Writes at most `capacity` local sizes that foreign rows have for kernels of the launch's family,
/// the commonest first, and returns how many. Each fits the device and the launch's extent.
uint32_t gpu_foreign_locals(const gpu_device* device, const gpu_launch* launch, uint32_t capacity,
                            uint32_t (*out_sizes)[3]);

/// Tells the user of foreign rows whose size the device cannot run.
void gpu_report_foreign_rows(const gpu_device* device);

#endif
