// The weights of a dynamically quantized product, in the order in which it reads them.
#include <stdlib.h>

#include "dynamic.h"

/// `CPU_DYNAMIC_DEPTH` rows of a panel's stored weights.
typedef struct slab {
    const uint8_t* rows;
    size_t stride;
} slab;

/// Those from `k` on. At an edge they are copied to `padded`, among weights that multiply as 0.
CPU_INLINE slab slab_at(const cpu_filters* filters, size_t k, uint8_t padded[][COLUMNS]) {
    const slab whole = {filters->weights + k * filters->depth_stride, filters->depth_stride};
    if (filters->count == COLUMNS && k + CPU_DYNAMIC_DEPTH <= filters->depth) return whole;
    for (size_t row = 0; row < CPU_DYNAMIC_DEPTH; row++) {
        for (size_t i = 0; i < COLUMNS; i++) {
            const int32_t zero = DOT_WIDE ? filters->columns[i].zero_point : 128;
            const bool exists = k + row < filters->depth && i < filters->count;
            padded[row][i] =
                exists ? whole.rows[row * whole.stride + i] : (uint8_t)(zero ^ filters->flip);
        }
    }
    return (slab){(const uint8_t*)padded, COLUMNS};
}

#ifdef DOT_BYTE_ROWS

/// The excess of more than one weight in this many takes longer than widening does.
#define WEIGHTS_PER_EXCESS 64

typedef struct excess_list {
    excess_weight* items;
    size_t count;
    size_t capacity;
} excess_list;

/// The rows of a slab whose products share 16 bits are these, or these plus 2.
static const size_t sharing[] = {0, 1, 4, 5};

/// Cuts back the weights of one `sign` among four, the largest first. False if the list is full.
static bool cut_back(int32_t weights[][COLUMNS], size_t k, size_t half, size_t column, int32_t sign,
                     excess_list* excess) {
    for (;;) {
        int32_t sum = 0;
        size_t largest = half;
        for (size_t i = 0; i < TN_COUNT(sharing); i++) {
            const int32_t size = sign * weights[half + sharing[i]][column];
            if (size > 0) sum += size;
            if (size > sign * weights[largest][column]) largest = half + sharing[i];
        }
        if (sum <= INT8_MAX) return true;
        if (excess->count == excess->capacity) return false;
        const int32_t cut = sign * (int32_t)cpu_min(sign * weights[largest][column], INT8_MAX);
        weights[largest][column] -= cut;
        excess->items[excess->count++] =
            (excess_weight){(uint16_t)(k + largest), (uint8_t)column, (int8_t)cut};
    }
}

/// Brings the weights of the slab at `k` within bounds.
CPU_INLINE bool bound(int32_t weights[][COLUMNS], size_t k, excess_list* excess) {
    for (size_t half = 0; half < 4; half += 2) {
        // Twice the larger of the sums of either sign is the sum of sizes plus the size of the sum.
        int32_t doubled[COLUMNS];
        int32_t any = 0;
        for (size_t column = 0; column < COLUMNS; column++) {
            int32_t sum = 0;
            int32_t sizes = 0;
            UNROLLED for (size_t i = 0; i < TN_COUNT(sharing); i++) {
                sum += weights[half + sharing[i]][column];
                sizes += abs(weights[half + sharing[i]][column]);
            }
            doubled[column] = sizes + abs(sum);
            any |= doubled[column];
        }
        for (size_t column = 0; any > UINT8_MAX && column < COLUMNS; column++) {
            if (doubled[column] <= UINT8_MAX) continue;
            if (!cut_back(weights, k, half, column, 1, excess) ||
                !cut_back(weights, k, half, column, -1, excess)) {
                return false;
            }
        }
    }
    return true;
}

CPU_INLINE void store_step(int32_t weights[][COLUMNS], uint32_t* restrict to) {
    for (size_t column = 0; column < COLUMNS; column++) {
        uint32_t quad = 0;
        UNROLLED for (size_t i = 0; i < 4; i++) {
            quad |= ((uint32_t)weights[i][column] & UINT8_MAX) << 8 * i;
        }
        to[column] = quad;
    }
}

static bool pack_bounded(const cpu_filters* filters, dynamic_header* header,
                         cpu_spare_room* spare) {
    if (spare->next == spare->end || filters->depth > UINT16_MAX) return false;
    const size_t room = (size_t)(spare->end - spare->next) / sizeof(excess_weight);
    excess_list excess = {(excess_weight*)spare->next, 0,
                          cpu_min(room, filters->depth * COLUMNS / WEIGHTS_PER_EXCESS)};
    int32_t zero_points[COLUMNS];
    for (size_t i = 0; i < COLUMNS; i++) zero_points[i] = filters->columns[i].zero_point;
    vi32 negated_sums[2] = {vi32_splat(0), vi32_splat(0)};
    for (size_t k = 0; k < filters->depth; k += CPU_DYNAMIC_DEPTH) {
        uint8_t padded[CPU_DYNAMIC_DEPTH][COLUMNS];
        const slab from = slab_at(filters, k, padded);
        int32_t weights[CPU_DYNAMIC_DEPTH][COLUMNS];
        UNROLLED for (size_t row = 0; row < CPU_DYNAMIC_DEPTH; row++) {
            UNROLLED for (size_t v = 0; v < 2; v++) {
                const vi32 codes =
                    load_codes(from.rows + row * from.stride + v * LANES, filters->flip);
                const vi32 centred = vi32_sub(codes, vi32_load(zero_points + v * LANES));
                vi32_store(weights[row] + v * LANES, centred);
                negated_sums[v] = vi32_sub(negated_sums[v], centred);
            }
        }
        if (!bound(weights, k, &excess)) return false;
        uint32_t* to = (uint32_t*)(header + 1) + k / 4 * COLUMNS;
        store_step(weights, to);
        store_step(weights + 4, to + COLUMNS);
    }
    for (size_t v = 0; v < 2; v++) vi32_store(header->negated_sums + v * LANES, negated_sums[v]);
    header->is_bounded = true;
    header->excess_count = excess.count;
    header->excess_offset = (size_t)(spare->next - (char*)header);
    spare->next += excess.count * sizeof(excess_weight);
    return true;
}

#endif

/// A step holds `DOT_DEPTH` neighbours of each column in turn.
CPU_INLINE void pack_step(const uint8_t* restrict from, size_t stride, uint8_t flip,
                          uint8_t* restrict to) {
    for (size_t column = 0; column < COLUMNS; column++) {
        UNROLLED for (size_t k = 0; k < DOT_DEPTH; k++) {
            to[column * DOT_DEPTH + k] = from[k * stride + column] ^ flip;
        }
    }
}

static void pack_header(const cpu_filters* filters, dynamic_header* header) {
#if DOT_WIDE
    for (size_t i = 0; i < COLUMNS * DOT_DEPTH; i++) {
        header->zero_points[i] = (int16_t)filters->columns[i / DOT_DEPTH].zero_point;
    }
#else
    dot_operand ones[DOT_DEPTH];
    memset(ones, 1, sizeof ones);
    vi32 sums[DOT_ROWS][2] = {{vi32_splat(0), vi32_splat(0)}};
    const uint8_t* weights = (const uint8_t*)(header + 1);
    for (size_t k = 0; k < filters->depth; k += DOT_DEPTH) {
        dot_accumulate(1, 2, ones, 0, weights + k * COLUMNS, DOT_DEPTH, sums);
    }
    UNROLLED for (size_t v = 0; v < 2; v++) {
        vi32_store(header->negated_sums + v * LANES, vi32_sub(vi32_splat(0), sums[0][v]));
    }
    for (size_t i = 0; i < filters->count; i++) {
        header->negated_zero_points[i] = 128 - filters->columns[i].zero_point;
    }
#endif
}

/// Weights are codes if they are to be widened, and otherwise signed.
void CPU_KERNEL(q8_pack_dynamic_panel)(const cpu_filters* filters, void* panel,
                                       cpu_spare_room* spare) {
#ifdef DOT_BYTE_ROWS
    if (pack_bounded(filters, panel, spare)) return;
#else
    (void)spare;
#endif
    const uint8_t flip = filters->flip ^ (DOT_WIDE ? 0 : 0x80);
    uint8_t* to = (uint8_t*)panel + sizeof(dynamic_header);
    for (size_t k = 0; k < filters->depth; k += CPU_DYNAMIC_DEPTH) {
        uint8_t padded[CPU_DYNAMIC_DEPTH][COLUMNS];
        const slab from = slab_at(filters, k, padded);
        for (size_t row = 0; row < CPU_DYNAMIC_DEPTH; row += DOT_DEPTH) {
            pack_step(from.rows + row * from.stride, from.stride, flip, to + (k + row) * COLUMNS);
        }
    }
    pack_header(filters, panel);
}
