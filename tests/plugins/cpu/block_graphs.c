// Block-quantized products and gathers against ref, at every level: random formats and shapes, with
// the siblings and the neighbours that they fuse.
#include <math.h>
#include <tenon/kit/half.h>

#include "compare.h"
#include "level.h"

#ifdef EMULATED
#include <tenon/plugin.h>
extern const tn_plugin simde_plugin;
#define PLUGIN &simde_plugin
enum { CASES = 30 };
#else
#define PLUGIN NULL
enum { CASES = 150 };
#endif

/// The one input is a pool of values, from which operands that are not constant are cut.
enum { POOL = 1 << 15, MOST_BYTES = 1 << 18 };

typedef struct maker {
    tn_builder* builder;
    uint64_t state;
    tn_blocks_desc desc;
    int64_t rows;
    bool has_largest_codes;
} maker;

static int32_t from_to(maker* self, int32_t first, int32_t last) {
    return first + (int32_t)random_below(&self->state, (uint32_t)(last - first + 1));
}

/// Odd seeds may round x.
static maker maker_of(tn_builder* builder, const fixture* graph) {
    maker self = {builder, graph->seed};
    uint64_t* state = &self.state;
    self.desc = (tn_blocks_desc){sizeof self.desc, PICK(state, 2, 4, 4, 8)};
    self.desc.block_size = PICK(state, 32, 32, 32, 16, 64, 128, 1, 7, 48, 300, 5000);
    self.desc.depth = one_in(state, 2) ? from_to(&self, 1, 99) : PICK(state, 64, 96, 256, 1120);
    self.desc.is_signed = one_in(state, 3);
    self.desc.may_round_x = (int32_t)(graph->seed % 2);
    self.rows = one_in(state, 2) ? from_to(&self, 1, 3) : from_to(&self, 4, 20);
    if (self.desc.depth < 40 && one_in(state, 2)) self.rows = 271;
    return self;
}

static value reals(maker* self, tn_tensor shape) {
    const value pool = self->builder->input(self->builder, 0);
    const value flat =
        tn_build_narrow(self->builder, pool, 0, from_to(self, 0, 99), tn_tensor_count(&shape));
    return tn_build_reshape(self->builder, flat, shape.rank, shape.dims);
}

/// Each row has only one magnitude besides 0, so rounding it to 8 bits changes nothing.
static value exact_rows(maker* self) {
    const value x = reals(self, F32(self->rows, self->desc.depth));
    return tn_build_binary(self->builder, TN_BINARY_MUL,
                           tn_build_unary(self->builder, TN_UNARY_ROUND, x),
                           reals(self, F32(self->rows, 1)));
}

static value bytes(maker* self, tn_dtype dtype, const int64_t dims[2], int32_t low, int32_t high) {
    static uint8_t data[MOST_BYTES];
    assert_true(dims[0] * dims[1] <= MOST_BYTES);
    for (int64_t i = 0; i < dims[0] * dims[1]; i++) data[i] = (uint8_t)from_to(self, low, high);
    return tn_build_constant(self->builder, dtype, 2, dims, data);
}

/// They make weights of up to about 1/8, and fit f16, bf16 or neither.
static value scales(maker* self, const int64_t dims[2]) {
    static float data[MOST_BYTES];
    const int32_t form = from_to(self, 0, 2);
    fill_randomly(&self->state, data, dims[0] * dims[1]);
    for (int64_t i = 0; i < dims[0] * dims[1]; i++) {
        data[i] = ldexpf(data[i], -2 - self->desc.bits);
        if (form == 1) data[i] = tn_f16_to_f32(tn_f32_to_f16(data[i]));
        if (form == 2) data[i] = tn_bf16_to_f32(tn_f32_to_bf16(i ? data[i] : 1e-20F));
    }
    return tn_build_constant(self->builder, TN_F32, 2, dims, data);
}

static value zero_points(maker* self, const int64_t dims[2]) {
    const int32_t count = 1 << self->desc.bits;
    const int32_t low = self->desc.is_signed ? -count / 2 : 0;
    const tn_dtype dtype = self->desc.is_signed ? TN_I8 : TN_U8;
    switch (from_to(self, 0, 4)) {
        case 0: return bytes(self, dtype, dims, low, low + count - 1);
        case 1: return bytes(self, dtype, dims, low + count / 2, low + count / 2);
        case 2: return random_constant(self->builder, &self->state, F32(dims[0], dims[1]));
        default: return NULL;
    }
}

/// Sets the three operands after the first.
static void make_weights(maker* self, int64_t columns, value* inputs) {
    const tn_blocks_desc* desc = &self->desc;
    const int64_t codes[] = {columns, (desc->depth * desc->bits + 7) / 8 + from_to(self, 0, 1)};
    const int64_t blocks[] = {columns, (desc->depth - 1) / desc->block_size + 1};
    inputs[1] = bytes(self, TN_U8, codes, self->has_largest_codes ? 255 : 0, 255);
    inputs[2] = scales(self, blocks);
    inputs[3] = zero_points(self, blocks);
}

static value product(maker* self, value x, int64_t columns) {
    value inputs[5] = {x};
    make_weights(self, columns, inputs);
    if (one_in(&self->state, 3)) inputs[4] = reals(self, F32(columns));
    return tn_build_op(self->builder, TN_OP_BLOCK_MATMUL, &self->desc, TN_COUNT(inputs), inputs);
}

static value swish(maker* self, value x) {
    return tn_build_op(self->builder, TN_OP_ACTIVATION,
                       TN_DESC(tn_activation_desc, .kind = TN_ACTIVATION_SWISH), 1, &x);
}

static value layer(maker* self, value x, int64_t columns) {
    value y = product(self, x, columns);
    if (one_in(&self->state, 2)) {
        y = tn_build_binary(self->builder, TN_BINARY_ADD, reals(self, F32(self->rows, columns)), y);
    }
    if (one_in(&self->state, 4)) y = tn_build_binary_scalar(self->builder, TN_BINARY_MAX, y, 0);
    return one_in(&self->state, 4) ? swish(self, y) : y;
}

static void compare_all(build_function* build, uint32_t outputs, float tolerance,
                        const char* expected) {
    for (size_t i = 0; i < cpu_level_count; i++) {
        if (!cpu_levels[i].is_available()) continue;
        char text[64];
        snprintf(text, sizeof text, BACKEND ".isa=%s", cpu_levels[i].name);
        const char* option = text;
        for (uint64_t seed = 1; seed <= CASES; seed++) {
            const fixture graph = {
                .build = build,
                .inputs = {F32(POOL)},
                .output_count = outputs,
                .seed = seed,
                .options = {.options = &option, .option_count = 1, .thread_count = 1 + seed % 3},
                .plugins = {PLUGIN},
            };
            const char* steps = compare(graph, tolerance);
            assert_mentions(steps, expected);
            assert_mentions(steps, seed % 2 ? "q8_block_gemm" : "f32_block_gemm");
        }
    }
}

static void build_siblings(tn_builder* builder, const fixture* graph) {
    maker self = maker_of(builder, graph);
    const value x = exact_rows(&self);
    builder->output(builder, 0, layer(&self, x, from_to(&self, 1, 110)));
    builder->output(builder, 1, layer(&self, x, from_to(&self, 1, 40)));
    const int64_t columns = from_to(&self, 1, 20);
    const value first = layer(&self, x, columns);
    builder->output(builder, 2,
                    tn_build_binary(builder, TN_BINARY_ADD, first, product(&self, x, columns)));
}

static void products_of_one_x_are_right(void** state) {
    (void)state;
    compare_all(build_siblings, 3, 2e-5F, "block_gemm");
}

static void build_gate(tn_builder* builder, const fixture* graph) {
    maker self = maker_of(builder, graph);
    const value x = exact_rows(&self);
    const int64_t columns = from_to(&self, 1, 110);
    const value gate = swish(&self, product(&self, x, columns));
    builder->output(builder, 0,
                    tn_build_binary(builder, TN_BINARY_MUL, gate, product(&self, x, columns)));
}

static void gated_products_are_right(void** state) {
    (void)state;
    compare_all(build_gate, 1, 2e-5F, "block_gemm");
}

static void build_extremes(tn_builder* builder, const fixture* graph) {
    maker self = maker_of(builder, graph);
    self.has_largest_codes = true;
    const value x = tn_build_broadcast(builder, reals(&self, F32(self.rows, 1)), 2,
                                       (int64_t[]){self.rows, self.desc.depth});
    builder->output(builder, 0, product(&self, x, 9));
}

static void the_largest_sums_do_not_overflow(void** state) {
    (void)state;
    compare_all(build_extremes, 1, 2e-4F, "block_gemm");
}

static void build_tied(tn_builder* builder, const fixture* graph) {
    maker self = maker_of(builder, graph);
    const int64_t columns = from_to(&self, 1, 70);
    const value picks =
        tn_build_binary_scalar(builder, TN_BINARY_MUL, reals(&self, F32(5)), (double)columns - 0.5);
    value inputs[4] = {tn_build_cast(builder, picks, TN_I64)};
    make_weights(&self, columns, inputs);
    builder->output(builder, 0, tn_build_op(builder, TN_OP_BLOCK_GATHER, &self.desc, 4, inputs));
    inputs[0] = exact_rows(&self);
    builder->output(builder, 1, tn_build_op(builder, TN_OP_BLOCK_MATMUL, &self.desc, 4, inputs));
}

static void a_table_is_gathered_and_multiplied(void** state) {
    (void)state;
    compare_all(build_tied, 2, 2e-5F, "block gather");
}

static void build_halves(tn_builder* builder, const fixture* graph) {
    maker self = maker_of(builder, graph);
    value inputs[4] = {tn_build_cast(builder, exact_rows(&self), TN_F16)};
    make_weights(&self, 20, inputs);
    for (size_t i = 2; i < 4 && inputs[i] && inputs[i]->dtype == TN_F32; i++) {
        inputs[i] = tn_build_cast(builder, inputs[i], TN_F16);
    }
    const value y = tn_build_op(builder, TN_OP_BLOCK_MATMUL, &self.desc, 4, inputs);
    builder->output(builder, 0, tn_build_cast(builder, y, TN_F32));
}

static void weights_stay_packed_with_f16_operands(void** state) {
    (void)state;
    compare_all(build_halves, 1, 1e-3F, "block_gemm");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(products_of_one_x_are_right),
        cmocka_unit_test(gated_products_are_right),
        cmocka_unit_test(the_largest_sums_do_not_overflow),
        cmocka_unit_test(a_table_is_gathered_and_multiplied),
        cmocka_unit_test(weights_stay_packed_with_f16_operands),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
