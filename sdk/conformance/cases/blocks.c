// Products and gathers of weights that are quantized in blocks.
#include <math.h>
#include <tenon/kit/elements.h>

#include "draft.h"

enum {
    BITS = 0xF,            ///< The number of bits, in the low bits of a kind. 0: any.
    ROUNDED = 1 << 4,      ///< With `may_round_x`.
    VECTOR = 1 << 5,       ///< One row.
    RAGGED = 1 << 6,       ///< Any depth and block size, and rows with spare bytes.
    LONG = 1 << 7,         ///< Long along one axis or another, to cross a cache block.
    OUTLIER = 1 << 8,      ///< x has a huge element, which may spoil only its own block.
    TINY_SCALES = 1 << 9,  ///< They are subnormal numbers of f16.
};

/// What makes them so.
#define TINY_FACTOR 0x1p-11

typedef struct block_matrix {
    tn_blocks_desc desc;
    int64_t rows;
    int64_t blocks;
    tn_tensor* codes;
    tn_tensor* scales;
    tn_tensor* zero_points;
} block_matrix;

/// `depth` is rounded up to whole blocks, unless the case is ragged.
static tn_blocks_desc draw_desc(draft* d, int64_t rows, int32_t depth) {
    tn_blocks_desc desc = {sizeof desc,
                           d->kind & BITS ? d->kind & BITS : CHOOSE(d, "bits", 2, 4, 8)};
    desc.block_size = CHOOSE(d, "block size", 16, 32, 32, 64, 128, 256);
    if (d->series == SIZES && rows > 1024) desc.block_size = desc.block_size > 32 ? 16 : 32;
    desc.depth = (depth + desc.block_size - 1) / desc.block_size * desc.block_size;
    if (d->kind & OUTLIER) desc.depth += 2 * desc.block_size;
    if (d->kind & RAGGED) {
        desc.block_size = PICK(d, 1, 3, 8, 16, 24, 32, 32, 48, depth, depth + 5);
        desc.depth = depth;
    }
    desc.is_signed = maybe(d, "signed", 3);
    desc.may_round_x = (d->kind & ROUNDED) != 0;
    draft_note(d, "%d %s bits, blocks of %d%s", desc.bits, desc.is_signed ? "signed" : "unsigned",
               desc.block_size, desc.may_round_x ? ", x may be rounded" : "");
    return desc;
}

static int32_t lowest_code(const tn_blocks_desc* desc) {
    return desc->is_signed ? -(1 << (desc->bits - 1)) : 0;
}

static tn_tensor* draw_zero_points(draft* d, const block_matrix* w, const tn_tensor* real) {
    const int32_t low = lowest_code(&w->desc);
    const int32_t high = low + (1 << w->desc.bits) - 1;
    const shape dims = SHAPE(w->rows, w->blocks);
    const uint32_t form = choose(d, "zero points", 4);
    if (form < 2) return NULL;
    if (form == 2) return draft_values(d, real, dims, (interval){low, high});
    return draft_integers(d, draft_plain(d, w->desc.is_signed ? TN_I8 : TN_U8), dims, low, high);
}

static double weight_at(const block_matrix* w, int64_t n, int64_t k) {
    const tn_blocks_desc* desc = &w->desc;
    const uint8_t* row = (const uint8_t*)w->codes->data + n * w->codes->dims[1];
    const int32_t half = 1 << (desc->bits - 1);
    int32_t code = row[k * desc->bits / 8] >> (k * desc->bits % 8) & (2 * half - 1);
    if (desc->is_signed && code >= half) code -= 2 * half;
    const size_t block = (size_t)(n * w->blocks + k / desc->block_size);
    const double zero = w->zero_points ? tn_get_real(w->zero_points, w->zero_points->data, block)
                                       : lowest_code(desc) + half;
    return (code - zero) * tn_get_real(w->scales, w->scales->data, block);
}

/// Gives each row a norm of 1, on which the tolerances rest. Scales have either sign.
static void normalise_rows(draft* d, block_matrix* w) {
    for (int64_t n = 0; n < w->rows; n++) {
        if (d->kind & OUTLIER) {
            // The checks of the contract reverse x, which moves the outlier to the last block.
            draft_set(d, w->scales, n * w->blocks, 0);
            draft_set(d, w->scales, (n + 1) * w->blocks - 1, 0);
        }
        double squares = 0;
        for (int64_t k = 0; k < w->desc.depth; k++) {
            const double weight = weight_at(w, n, k);
            squares += weight * weight;
        }
        for (int64_t i = n * w->blocks; i < (n + 1) * w->blocks; i++) {
            const double scale = tn_get_real(w->scales, w->scales->data, (size_t)i);
            const double norm = sqrt(fmax(squares, 1)) / (d->kind & TINY_SCALES ? TINY_FACTOR : 1);
            draft_set(d, w->scales, i, (one_in(d, 4) ? -scale : scale) / norm);
        }
    }
}

static block_matrix draw_matrix(draft* d, int64_t rows, int32_t depth, tn_dtype scale_type) {
    block_matrix w = {draw_desc(d, rows, depth), rows};
    w.blocks = (w.desc.depth - 1) / w.desc.block_size + 1;
    const int64_t spare = d->kind & RAGGED ? PICK(d, 0, 0, 1, 13) : 0;
    const int64_t row_bytes = (w.desc.depth * w.desc.bits + 7) / 8 + spare;
    const tn_tensor* real = draft_plain(d, d->kind & TINY_SCALES ? TN_F16 : scale_type);
    w.codes = draft_integers(d, draft_plain(d, TN_U8), SHAPE(rows, row_bytes), 0, UINT8_MAX);
    w.scales = draft_values(d, real, SHAPE(rows, w.blocks), (interval){0.25, 1});
    w.zero_points = draw_zero_points(d, &w, real);
    if (!d->is_rehearsal) normalise_rows(d, &w);
    // One of them stays constant, or the checks of new sizes would draw rows of other norms.
    tn_tensor* varying = w.zero_points && one_in(d, 3) ? w.zero_points : w.scales;
    draft_parameter(d, one_in(d, 2) ? w.codes : varying);
    return w;
}

typedef struct product_size {
    int32_t rows, columns, depth;
} product_size;

static product_size draw_product_size(draft* d) {
    static const product_size long_ones[] = {
        {13, 35, 1157}, {7, 1061, 37}, {531, 19, 29}, {1, 203, 4311}};
    if (d->kind & LONG) return long_ones[d->test->number % TN_COUNT(long_ones)];
    if (d->edge == LARGE) return (product_size){d->kind & VECTOR ? 1 : 101, 333, 300};
    const int64_t rows = d->kind & VECTOR ? 1 : choose_size(d, "rows", 2, 19, 1 << 9);
    const int64_t columns = choose_channels(d, "columns", d->series ? 33 : 129, 1 << 12);
    const int32_t depth = widen(d, "depth", draw(d, 1, columns > 1024 ? 32 : 300), 1 << 14);
    return (product_size){d->edge == EMPTY ? 0 : (int32_t)rows, (int32_t)columns, depth};
}

static void block_matmul(draft* d) {
    const product_size size = draw_product_size(d);
    const tn_dtype scale_type =
        maybe(d, "scales of another type", 4) ? PICK(d, TN_F32, TN_F16, TN_BF16) : d->dtype;
    const block_matrix w = draw_matrix(d, size.columns, size.depth, scale_type);
    const int64_t depth = w.desc.depth;
    shape dims = SHAPE(size.rows, depth);
    if (maybe(d, "other rank", 3))
        dims = size.rows == 1 ? SHAPE(depth) : SHAPE(2, size.rows, depth);
    const interval range = d->kind & OUTLIER ? ACTIVATIONS : choose_range(d, SUMMED);
    // The allowance for rounding x rests on its largest element.
    d->magnitude = fmax(-range.low, range.high) / ACTIVATIONS.high;
    const interval sizes = scaled(range, d->kind & TINY_SCALES ? 1 / TINY_FACTOR : 1);
    tn_tensor* x = draft_feed(d, draft_values(d, draft_plain(d, d->dtype), dims, sizes));
    // What an infinity gives depends on when the zero point is taken off, but a NaN stays one.
    if (d->edge == NONFINITE) draft_set(d, x, draw(d, 0, tn_tensor_count(x) - 1), NAN);
    if (d->kind & OUTLIER) draft_set(d, x, 0, 1000);
    const tn_tensor* bias = draft_bias(d, x, NULL, size.columns);
    draft_finish(d, NODE(TN_OP_BLOCK_MATMUL, &w.desc, x, w.codes, w.scales, w.zero_points, bias),
                 NULL);
}

static void block_gather(draft* d) {
    const bool large = d->edge == LARGE;
    const int64_t rows = choose_size(d, "rows", 1, 40, 1 << 16);
    const int32_t depth = widen(d, "depth", draw(d, 1, rows > 1024 ? 16 : 150), 1 << 12);
    const block_matrix w = draw_matrix(d, rows, large ? 600 : depth, d->dtype);
    if (d->kind & TINY_SCALES) d->magnitude = TINY_FACTOR;
    shape dims = large ? SHAPE(300) : SHAPE(draw_batch(d), rows > 1024 ? 50 : 5);
    if (d->edge == SCALAR) dims = SCALAR_SHAPE;
    const tn_tensor* type = draft_plain(d, in_turn(d, "index type", 2) ? TN_I32 : TN_I64);
    const tn_tensor* indices = draft_feed(d, draft_integers(d, type, dims, -rows, rows - 1));
    draft_finish(d, NODE(TN_OP_BLOCK_GATHER, &w.desc, indices, w.codes, w.scales, w.zero_points),
                 draft_plain(d, d->dtype));
}

#define TYPES (F32 | F16 | BF16)

#define TINY(layer, name, build, kind, types) \
    { layer, name, build, TINY_SCALES | (kind), types, 16, NO_SERIES, LEVEL_STANDARD }

const family block_families[] = {
    {"block_matmul", "2_bits", block_matmul, 2, TYPES, 8, 0},
    {"block_matmul", "4_bits", block_matmul, 4, TYPES, 12, EMPTY | LARGE | NONFINITE},
    {"block_matmul", "8_bits", block_matmul, 8, TYPES, 8, 0},
    {"block_matmul", "vector", block_matmul, VECTOR, TYPES, 16, LARGE},
    {"block_matmul", "ragged", block_matmul, RAGGED, TYPES, 16, 0},
    {"block_matmul", "long", block_matmul, LONG, F32, 4, NO_SERIES},
    {"block_matmul", "rounded", block_matmul, ROUNDED, TYPES, 20, EMPTY | LARGE | NONFINITE},
    {"block_matmul", "rounded_vector", block_matmul, ROUNDED | VECTOR, TYPES, 20, LARGE},
    {"block_matmul", "rounded_ragged", block_matmul, ROUNDED | RAGGED, F32, 16, 0},
    {"block_matmul", "rounded_long", block_matmul, ROUNDED | LONG, F32, 8, NO_SERIES},
    {"block_matmul", "rounded_outlier", block_matmul, ROUNDED | OUTLIER, F32, 4, 0},
    {"block_gather", "plain", block_gather, 0, TYPES, 12, SCALAR | EMPTY | LARGE},
    {"block_gather", "ragged", block_gather, RAGGED, TYPES, 12, 0},
    TINY("block_matmul", "tiny_scales", block_matmul, 0, TYPES),
    TINY("block_matmul", "tiny_scales_vector", block_matmul, VECTOR, TYPES),
    TINY("block_matmul", "tiny_scales_rounded", block_matmul, ROUNDED, F32),
    TINY("block_matmul", "tiny_scales_rounded_vector", block_matmul, ROUNDED | VECTOR, F32),
    TINY("block_gather", "tiny_scales", block_gather, 0, F16),
    {0},
};
