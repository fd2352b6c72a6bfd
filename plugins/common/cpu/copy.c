#include "copy.h"

#include <string.h>

/// Half of a small L1 cache holds a piece's source, and the other half its destination.
#define PIECE_BYTES 16384
/// A piece has at least this many lines, so that a transposition fills whole cache lines.
#define PIECE_LINES 16
/// Blocks of up to this size are moved by inline code, as a call would cost more than the move.
#define INLINE_BYTES 256
/// Planes are transposed in place through a buffer of this size.
#define IN_PLACE_BYTES 4096

/// Moves a block of at least `chunk` bytes; its last chunk overlaps the one before.
CPU_INLINE void copy_chunks(size_t chunk, size_t count, size_t unit, const char* from,
                            ptrdiff_t from_step, char* to, ptrdiff_t to_step) {
    for (ptrdiff_t i = 0; i < (ptrdiff_t)count; i++) {
        const char* source = from + i * from_step;
        char* target = to + i * to_step;
        for (size_t at = 0; at + chunk < unit; at += chunk) memcpy(target + at, source + at, chunk);
        memcpy(target + unit - chunk, source + unit - chunk, chunk);
    }
}

void cpu_copy_blocks(size_t count, size_t unit, const char* from, ptrdiff_t from_step, char* to,
                     ptrdiff_t to_step) {
    switch (unit) {
        case 0: return;
        case 1: copy_chunks(1, count, 1, from, from_step, to, to_step); return;
        case 2: copy_chunks(2, count, 2, from, from_step, to, to_step); return;
        case 4: copy_chunks(4, count, 4, from, from_step, to, to_step); return;
        case 8: copy_chunks(8, count, 8, from, from_step, to, to_step); return;
        case 12: copy_chunks(8, count, 12, from, from_step, to, to_step); return;
        case 16: copy_chunks(16, count, 16, from, from_step, to, to_step); return;
        default: break;
    }
    if (unit > 32 && unit <= INLINE_BYTES) {
        copy_chunks(32, count, unit, from, from_step, to, to_step);
    } else if (unit > 8 && unit <= 32) {
        copy_chunks(8, count, unit, from, from_step, to, to_step);
    } else if (unit < 8) {
        copy_chunks(2, count, unit, from, from_step, to, to_step);
    } else {
        copy_chunks(unit, count, unit, from, from_step, to, to_step);
    }
}

static void swap_axes(cpu_copy* copy, uint32_t first, uint32_t second) {
    const size_t size = copy->axes.dims[first];
    copy->axes.dims[first] = copy->axes.dims[second];
    copy->axes.dims[second] = size;
    for (size_t i = 0; i < 2; i++) {
        const ptrdiff_t stride = copy->strides[i].at[first];
        copy->strides[i].at[first] = copy->strides[i].at[second];
        copy->strides[i].at[second] = stride;
    }
}

/// Grows the unit by the last axis, if that is dense on both sides.
static void widen_unit(cpu_copy* copy) {
    if (copy->axes.rank == 0) return;
    const uint32_t last = copy->axes.rank - 1;
    const ptrdiff_t unit = (ptrdiff_t)copy->unit;
    if (copy->strides[CPU_COPY_FROM].at[last] == unit &&
        copy->strides[CPU_COPY_TO].at[last] == unit) {
        copy->unit *= copy->axes.dims[last];
        copy->axes.rank--;
    }
}

void cpu_copy_plan(cpu_copy* copy, const cpu_stream_kernels* kernels) {
    cpu_axes_merge(&copy->axes, copy->axes.rank, copy->strides, 2);
    widen_unit(copy);
    cpu_axes_make_plane(&copy->axes, copy->strides, 2);
    const uint32_t columns = copy->axes.rank - 1;
    const uint32_t rows = columns - 1;
    const ptrdiff_t unit = (ptrdiff_t)copy->unit;
    // The axis along which the source is dense joins the plane, so that both sides use whole lines.
    for (uint32_t axis = 0; axis < rows && unit < 64; axis++) {
        if (copy->strides[CPU_COPY_FROM].at[axis] == unit) swap_axes(copy, axis, rows);
    }
    const cpu_strides* from = &copy->strides[CPU_COPY_FROM];
    const cpu_strides* to = &copy->strides[CPU_COPY_TO];
    const bool turns = unit == 4 && from->at[rows] == 4 && to->at[columns] == 4 &&
                       from->at[columns] % 4 == 0 && to->at[rows] % 4 == 0 &&
                       copy->axes.dims[rows] > 1;
    copy->transpose = turns ? kernels->transpose : NULL;
    copy->cut_axis = copy->axes.dims[rows] >= copy->axes.dims[columns] ? rows : columns;
    const size_t line = copy->axes.dims[rows + columns - copy->cut_axis] * copy->unit;
    copy->piece =
        cpu_round_up(cpu_max(1, PIECE_BYTES / cpu_max(1, line)), unit < 64 ? PIECE_LINES : 1);
    copy->pieces = cpu_divide_up(copy->axes.dims[copy->cut_axis], copy->piece);
}

typedef struct copy_job {
    const cpu_copy* copy;
    const char* from;
    char* to;
} copy_job;

static inline void copy_plane(const cpu_copy* copy, const size_t* sizes, const char* from,
                              char* to) {
    const ptrdiff_t* from_steps = &copy->strides[CPU_COPY_FROM].at[copy->axes.rank - 2];
    const ptrdiff_t* to_steps = &copy->strides[CPU_COPY_TO].at[copy->axes.rank - 2];
    if (copy->transpose) {
        copy->transpose(sizes[1], sizes[0], (const float*)from, from_steps[1] / 4, (float*)to,
                        to_steps[0] / 4);
        return;
    }
    // Short rows are walked down their columns, which makes the inner loop the long one.
    const size_t inner = sizes[1] < 8 && sizes[0] > sizes[1] ? 0 : 1;
    for (ptrdiff_t i = 0; i < (ptrdiff_t)sizes[!inner]; i++) {
        cpu_copy_blocks(sizes[inner], copy->unit, from + i * from_steps[!inner], from_steps[inner],
                        to + i * to_steps[!inner], to_steps[inner]);
    }
}

static void copy_pieces(const void* user, size_t begin, size_t end, uint32_t thread) {
    (void)thread;
    const copy_job* job = user;
    const cpu_copy* copy = job->copy;
    const uint32_t rank = copy->axes.rank;
    size_t plane = begin / copy->pieces;
    size_t piece = begin % copy->pieces;
    size_t at[CPU_MAX_AXES] = {0};
    for (size_t item = begin; item < end; item++) {
        cpu_axes_locate(&copy->axes, rank - 2, plane, at);
        at[copy->cut_axis] = piece * copy->piece;
        size_t sizes[2] = {copy->axes.dims[rank - 2], copy->axes.dims[rank - 1]};
        size_t* cut = &sizes[copy->cut_axis - (rank - 2)];
        *cut = cpu_min(copy->piece, *cut - at[copy->cut_axis]);
        copy_plane(copy, sizes,
                   job->from + cpu_strides_offset(&copy->strides[CPU_COPY_FROM], rank, at),
                   job->to + cpu_strides_offset(&copy->strides[CPU_COPY_TO], rank, at));
        if (++piece == copy->pieces) {
            piece = 0;
            plane++;
        }
    }
}

/// Planes that are one piece each, where finding each one's place would cost as much as moving it.
static void copy_small_planes(const void* user, size_t begin, size_t end, uint32_t thread) {
    (void)thread;
    const copy_job* job = user;
    const cpu_copy* copy = job->copy;
    const uint32_t outer = copy->axes.rank - 2;
    const cpu_strides* from_strides = &copy->strides[CPU_COPY_FROM];
    const cpu_strides* to_strides = &copy->strides[CPU_COPY_TO];
    for (size_t plane = begin; plane < end;) {
        size_t at[CPU_MAX_AXES] = {0};
        cpu_axes_locate(&copy->axes, outer, plane, at);
        const char* from = job->from + cpu_strides_offset(from_strides, outer, at);
        char* to = job->to + cpu_strides_offset(to_strides, outer, at);
        const size_t count = cpu_min(end - plane, copy->axes.dims[outer - 1] - at[outer - 1]);
        for (ptrdiff_t i = 0; i < (ptrdiff_t)count; i++) {
            copy_plane(copy, &copy->axes.dims[outer], from + i * from_strides->at[outer - 1],
                       to + i * to_strides->at[outer - 1]);
        }
        plane += count;
    }
}

bool cpu_copy_works_in_place(const cpu_copy* copy) {
    const size_t plane_bytes = copy->axes.dims[1] * copy->axes.dims[2] * copy->unit;
    return copy->transpose && copy->axes.rank == 3 && copy->pieces == 1 && copy->start == 0 &&
           plane_bytes <= IN_PLACE_BYTES &&
           copy->strides[CPU_COPY_FROM].at[0] == (ptrdiff_t)plane_bytes &&
           copy->strides[CPU_COPY_TO].at[0] == (ptrdiff_t)plane_bytes &&
           copy->strides[CPU_COPY_FROM].at[2] == (ptrdiff_t)(copy->axes.dims[1] * copy->unit);
}

static void turn_in_place(const void* user, size_t begin, size_t end, uint32_t thread) {
    (void)thread;
    const cpu_copy* copy = ((const copy_job*)user)->copy;
    const size_t plane_bytes = (size_t)copy->strides[CPU_COPY_TO].at[0];
    const size_t batch = IN_PLACE_BYTES / plane_bytes;
    _Alignas(64) char saved[IN_PLACE_BYTES];
    for (size_t plane = begin; plane < end; plane += batch) {
        char* planes = ((const copy_job*)user)->to + plane * plane_bytes;
        const size_t bytes = cpu_min(batch, end - plane) * plane_bytes;
        memcpy(saved, planes, bytes);
        for (size_t at = 0; at < bytes; at += plane_bytes)
            copy_plane(copy, &copy->axes.dims[1], saved + at, planes + at);
    }
}

void cpu_copy_run(const cpu_copy* copy, const tn_execution* execution, const void* from, void* to) {
    const size_t blocks = cpu_axes_count(&copy->axes, copy->axes.rank);
    if (blocks * copy->unit == 0) return;
    const copy_job job = {copy, (const char*)from + copy->start, to};
    const size_t items = cpu_axes_count(&copy->axes, copy->axes.rank - 2) * copy->pieces;
    const size_t cycles = blocks * copy->unit / 16 + (copy->transpose ? blocks / 8 : blocks);
    cpu_range_task* task =
        copy->pieces == 1 && copy->axes.rank > 2 ? copy_small_planes : copy_pieces;
    if (from == to) task = turn_in_place;
    cpu_parallel(execution, items, cycles / items + 1, task, &job);
}
