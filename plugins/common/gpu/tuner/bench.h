/// Operands on which a job's candidates are run, checked and timed.
#ifndef TENON_GPU_TUNER_BENCH_H
#define TENON_GPU_TUNER_BENCH_H

#include "op.h"

typedef struct gpu_operand_copy {
    tn_binding binding;
    void* expected;  ///< For an output: what the default recipe gives.
} gpu_operand_copy;

typedef struct gpu_bench {
    gpu_device* device;
    const gpu_job* job;
    gpu_operand_copy* operands;  ///< The inputs, then the outputs.
    const tn_binding** bindings;
    tn_binding scratch;
    size_t scratch_bytes;
    uint8_t* staging;  ///< Host memory for the largest operand.
    size_t staging_bytes;
    tn_execution execution;
} gpu_bench;

/// Uploads the job's constants and seeded noise for its other inputs, and keeps what `reference`
/// makes of them. Close the bench after a failure too. It must not move while it is open.
tn_status gpu_bench_open(gpu_bench* out_bench, const gpu_job* job, const gpu_recipe* reference,
                         tn_message* why);
void gpu_bench_close(gpu_bench* bench);

/// Runs `recipe` on spoilt outputs and scratch, and says whether it gives the reference's result.
/// Afterwards its launches may be timed, also one by one.
tn_status gpu_bench_check(gpu_bench* bench, const gpu_recipe* recipe, bool* out_is_right,
                          tn_message* why);

/// The nanoseconds, on the device's clock, for one of `repeats` runs of `count` launches.
tn_status gpu_bench_time(gpu_bench* bench, const gpu_launch* launches, uint32_t count,
                         uint32_t repeats, double* out_ns, tn_message* why);

#endif
