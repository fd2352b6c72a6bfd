#include "tiling.h"

/// A thread gets up to this many parts, so that the others can make up for one that falls behind,
/// but only parts that are long enough to repay reading an operand again.
#define PARTS_PER_THREAD 4
#define LONG_PART_CYCLES 400000

/// The time that the slowest thread takes with this grid, as a share of the whole work.
static double longest_share(const cpu_tiling* tiling, size_t row_parts, size_t panel_parts,
                            uint32_t threads) {
    const size_t units = cpu_divide_up(tiling->rows, tiling->row_multiple);
    const size_t rows =
        cpu_min(tiling->rows, cpu_divide_up(units, row_parts) * tiling->row_multiple);
    const size_t panels = cpu_divide_up(tiling->panels, panel_parts);
    const size_t rounds = cpu_divide_up(row_parts * panel_parts, threads);
    return (double)rounds * (double)rows / (double)tiling->rows * (double)panels /
           (double)tiling->panels;
}

void cpu_tiling_share(cpu_tiling* tiling, uint32_t threads, double cycles, double rows_cost,
                      double panels_cost) {
    tiling->row_parts = 1;
    tiling->panel_parts = 1;
    if (threads < 2 || !tiling->rows || !tiling->panels) return;
    size_t parts = threads;
    while (parts > 1 && cycles / (double)parts < CPU_PARALLEL_MIN_CYCLES / 2.0) parts--;
    const size_t units = cpu_divide_up(tiling->rows, tiling->row_multiple);
    double best = cycles + (rows_cost + panels_cost) / 2;
    for (size_t across = 1; across <= cpu_min(parts, tiling->panels); across++) {
        const size_t down = cpu_max(1, cpu_min(parts / across, units));
        const double time = cycles * longest_share(tiling, down, across, threads) +
                            rows_cost / (double)down + panels_cost / (double)across;
        if (down * across == 1 || time >= best) continue;
        best = time;
        tiling->row_parts = down;
        tiling->panel_parts = across;
    }
    // Cutting between blocks costs nothing, as each block reads the panels again anyway.
    const size_t blocks = tiling->rows / tiling->block_rows / tiling->row_parts;
    const size_t long_parts = (size_t)(cycles / (double)parts / LONG_PART_CYCLES);
    tiling->row_parts *= cpu_max(1, cpu_min(PARTS_PER_THREAD, cpu_min(blocks, long_parts)));
}

typedef struct tiled_run {
    const cpu_tiling* tiling;
    const tn_execution* execution;
    cpu_block_task* task;
    const void* job;
} tiled_run;

static void run_rows(const tiled_run* run, cpu_block* block, size_t end) {
    const cpu_tiling* tiling = run->tiling;
    size_t height = end - block->row;
    if (height > tiling->block_rows) {
        const size_t blocks = cpu_divide_up(height, tiling->block_rows);
        height = cpu_round_up(cpu_divide_up(height, blocks), tiling->row_multiple);
    }
    for (; block->row < end && !tn_cancelled(run->execution); block->row += height) {
        block->rows = cpu_min(height, end - block->row);
        run->task(run->job, block);
    }
}

static void run_part(void* user, size_t index, uint32_t thread) {
    const tiled_run* run = user;
    const cpu_tiling* tiling = run->tiling;
    // A thread takes consecutive parts, and so keeps to the same panels.
    const size_t down = index % tiling->row_parts;
    const size_t across = index / tiling->row_parts;
    const size_t units = cpu_divide_up(tiling->rows, tiling->row_multiple);
    cpu_block block = {
        .row = units * down / tiling->row_parts * tiling->row_multiple,
        .panel = tiling->panels * across / tiling->panel_parts,
        .panel_end = tiling->panels * (across + 1) / tiling->panel_parts,
        .thread = thread,
    };
    const size_t end = units * (down + 1) / tiling->row_parts * tiling->row_multiple;
    run_rows(run, &block, cpu_min(end, tiling->rows));
}

tn_status cpu_tiling_run(const cpu_tiling* tiling, const tn_execution* execution,
                         cpu_block_task* task, const void* job, tn_message* why) {
    tiled_run run = {tiling, execution, task, job};
    const size_t parts = tiling->row_parts * tiling->panel_parts;
    if (parts == 1) {
        run_rows(&run, &(cpu_block){.panel_end = tiling->panels}, tiling->rows);
    } else {
        execution->threads->parallel_for(execution->threads, parts, run_part, &run);
    }
    return cpu_outcome(execution, why);
}
