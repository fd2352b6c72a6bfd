/// Cutting a product's output into parts for threads, and each part into blocks for the cache.
/// It knows nothing of element types: rows and panels are whatever the caller counts.
#ifndef TENON_CPU_TILING_H
#define TENON_CPU_TILING_H

#include "parallel.h"

typedef struct cpu_block {
    size_t row;
    size_t rows;
    size_t panel;
    size_t panel_end;
    uint32_t thread;
} cpu_block;

typedef struct cpu_tiling {
    size_t rows;
    size_t panels;
    size_t row_multiple;  ///< Blocks start at multiples of this.
    size_t block_rows;    ///< The most in a block: a multiple of `row_multiple`.
    size_t row_parts;     ///< These two are set by `cpu_tiling_share`.
    size_t panel_parts;
} cpu_tiling;

/// Chooses the parts for work of about `cycles`. Parts side by side each read the rows again, at a
/// cost in proportion to `rows_cost`; parts above each other read the panels again, at
/// `panels_cost`.
void cpu_tiling_share(cpu_tiling* tiling, uint32_t threads, double cycles, double rows_cost,
                      double panels_cost);

typedef void cpu_block_task(const void* job, const cpu_block* block);

/// Calls `task` for every block, unless the run is cancelled.
tn_status cpu_tiling_run(const cpu_tiling* tiling, const tn_execution* execution,
                         cpu_block_task* task, const void* job, tn_message* why);

#endif
