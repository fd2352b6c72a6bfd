/// Quantized average pooling, sums and means. A reduction is a window too.
#include "integer/rows.h"
#include "kernels/code_pool.h"

/// A longer reduction takes two launches, so that there are work-items enough.
enum { LONGEST_SINGLE_PASS = 1024 };

typedef struct pooling {
    struct code_pool_parameters parameters;
    int64_t images;
    int32_t result;  ///< A POOLED_ value.
    tn_dtype x_type;
    tn_dtype y_type;
    gpu_view x;
    gpu_view y;
} pooling;

static pooling start_pooling(gpu_recipe* recipe, const tn_node* node, int32_t result) {
    const tn_tensor* x = node->inputs[0];
    const tn_tensor* y = node->outputs[0];
    pooling self = {
        .parameters = {.x_end = (int)tn_tensor_count(x),
                       .x_zero = x->zero_point,
                       .counted = {-1, -1}},
        .result = result,
        .x_type = x->dtype,
        .y_type = y->dtype,
        .x = gpu_operand(recipe, x),
        .y = gpu_operand(recipe, y),
    };
    gpu_describe_output(node, gpu_scaling_of(node), y->zero_point, self.parameters.y);
    return self;
}

static void add_pooling(gpu_recipe* recipe, const pooling* self) {
    const int* window = self->parameters.window;
    const uint32_t lanes = gpu_channel_lanes(recipe->device);
    gpu_launch* launch =
        gpu_add_launch(recipe, "code_pool", gpu_steps(self->parameters.channels, lanes),
                       window[WINDOW_OUTPUT + 1], self->images * window[WINDOW_OUTPUT]);
    launch->width = lanes;
    const bool batches =
        !gpu_is_cpu(recipe->device) && !gpu_is_general(recipe) && window[WINDOW_TAPS] >= POOL_BATCH;
    launch->loose = !batches;
    launch->constants[CODE_POOL_BATCHES] = batches;
    launch->slots[IN0] = self->x;
    launch->slots[OUT0] = self->y;
    launch->constants[CODE_POOL_X_TYPE] = self->x_type;
    launch->constants[CODE_POOL_Y_TYPE] = self->y_type;
    launch->constants[CODE_POOL_RESULT] = self->result;
    launch->constants[CODE_POOL_WHOLE] = gpu_is_multiple(recipe, self->parameters.channels, lanes);
    GPU_SET_PARAMETERS(launch, self->parameters);
}

/// A tensor as five runs of axes, of which the second and the fourth are reduced.
typedef struct reduction {
    int64_t runs[5];
} reduction;

/// Sets a window that takes `rows` rows and `columns` columns at a time.
static void set_blocks(pooling* self, int64_t height, int64_t rows, int64_t width,
                       int64_t columns) {
    const int64_t window[WINDOW_WORDS] = {
        height, width, gpu_steps(height, rows), width / columns, rows, columns, rows, columns,
        1,      1};
    for (int i = 0; i < WINDOW_WORDS; i++) self->parameters.window[i] = (int)window[i];
}

/// The rows that a work-item of the first launch sums.
static int64_t rows_in_block(const reduction* shape) {
    const int64_t rows = shape->runs[1];
    if (rows * shape->runs[3] <= LONGEST_SINGLE_PASS) return rows;
    return (int64_t)ceil(sqrt((double)rows / (double)shape->runs[3]));
}

static void add_reduction(gpu_recipe* recipe, pooling* self, const reduction* shape) {
    const int64_t* runs = shape->runs;
    const int64_t rows = rows_in_block(shape);
    self->images = runs[0];
    self->parameters.channels = (int)runs[4];
    set_blocks(self, runs[1], rows, runs[2] * runs[3], runs[3]);
    if (rows < runs[1] || gpu_is_general(recipe)) {
        const int64_t blocks = gpu_steps(runs[1], rows);
        const int64_t count = runs[0] * blocks * runs[2] * runs[4];
        pooling first = *self;
        memcpy(first.parameters.y, (int[]){SCALING_NONE, 0, INT32_MIN, INT32_MAX},
               sizeof first.parameters.y);
        first.result = POOLED_SUM;
        first.y_type = TN_I32;
        first.y = gpu_scratch(recipe, (size_t)count * sizeof(int32_t));
        add_pooling(recipe, &first);
        self->x = first.y;
        self->x_type = TN_I32;
        self->parameters.x_end = (int)count;
        self->parameters.x_zero = 0;
        set_blocks(self, blocks, blocks, runs[2], 1);
    }
    add_pooling(recipe, self);
}

/// Declines sums of `count` codes that could overflow, with room to round their average.
static tn_status require_short_sum(const tn_tensor* x, int64_t count, tn_message* why) {
    if (count >= 1 && count <= INT64_C(1) << 31 >> (8 * tn_dtype_size(x->dtype))) return TN_OK;
    return tn_decline(why, "sums of %lld values of %s", (long long)count, tn_dtype_name(x->dtype));
}

tn_status gpu_code_pool_supports(const gpu_device* device, const tn_node* node, tn_message* why) {
    const tn_pool_desc* pool = node->pool;
    const int64_t taps = (int64_t)pool->window[0] * pool->window[1];
    TN_TRY(gpu_require_quantized(device, node, why));
    if (pool->kind != TN_POOL_AVERAGE)
        return tn_decline(why, "quantized pooling that is no average");
    TN_TRY(require_short_sum(node->inputs[0], taps, why));
    if (3 * taps > GPU_CODE_ITERATIONS && !gpu_pool_is_global(node)) {
        return tn_decline(why, "a window of %lld taps", (long long)taps);
    }
    int32_t after[2];
    for (int axis = 0; axis < 2; axis++) {
        const int64_t total = (int64_t)pool->pad_after[axis] + pool->overhang[axis];
        after[axis] = (int32_t)tn_saturate(total, tn_dtype_range(TN_I32));
    }
    return gpu_require_near_window(node->inputs[0], pool->pad_before, after, pool->strides,
                                   pool->dilations, why);
}

void gpu_code_pool_write(gpu_recipe* recipe, const tn_node* node) {
    const tn_pool_desc* pool = node->pool;
    const int64_t* dims = node->inputs[0]->dims;
    pooling self = start_pooling(recipe, node, POOLED_AVERAGE);
    if (gpu_pool_is_global(node)) {
        self.parameters.divisor = (int)(dims[1] * dims[2]);
        add_reduction(recipe, &self, &(reduction){{dims[0], dims[1] * dims[2], 1, 1, dims[3]}});
        return;
    }
    self.images = dims[0];
    self.parameters.channels = (int)dims[3];
    for (int axis = 0; axis < 2; axis++) {
        int* window = self.parameters.window + axis;
        window[WINDOW_INPUT] = (int)dims[axis + 1];
        window[WINDOW_OUTPUT] = (int)node->outputs[0]->dims[axis + 1];
        window[WINDOW_TAPS] = pool->window[axis];
        window[WINDOW_STRIDE] = pool->strides[axis];
        window[WINDOW_DILATION] = pool->dilations[axis];
        window[WINDOW_BEFORE] = pool->pad_before[axis];
        if (pool->count_padding) {
            self.parameters.counted[axis] = window[WINDOW_INPUT] + pool->pad_after[axis];
        }
    }
    add_pooling(recipe, &self);
}

/// False if the reduced axes make more than two runs.
static bool find_runs(const tn_node* node, reduction* out_shape) {
    const tn_tensor* x = node->inputs[0];
    *out_shape = (reduction){{1, 1, 1, 1, 1}};
    int64_t* runs = out_shape->runs;
    uint32_t run = 0;
    for (uint32_t axis = 0; axis < x->rank; axis++) {
        if (x->dims[axis] == 1) continue;
        if ((node->reduce->axes >> axis & 1U) != run % 2) run++;
        if (run == TN_COUNT(out_shape->runs)) return false;
        runs[run] *= x->dims[axis];
    }
    // The last kept run is where vectors lie.
    if (run <= 2) {
        runs[4] = runs[run == 0 ? 0 : 2];
        runs[run == 0 ? 0 : 2] = 1;
    }
    return true;
}

tn_status gpu_code_reduce_supports(const gpu_device* device, const tn_node* node, tn_message* why) {
    TN_TRY(gpu_require_quantized(device, node, why));
    reduction shape;
    if (node->reduce->kind != TN_REDUCE_SUM && node->reduce->kind != TN_REDUCE_MEAN) {
        return tn_decline(why, "a quantized reduction that is no sum or mean");
    }
    if (!find_runs(node, &shape)) return tn_decline(why, "reduced axes in more than two runs");
    TN_TRY(require_short_sum(node->inputs[0], shape.runs[1] * shape.runs[3], why));
    const int64_t rows = rows_in_block(&shape);
    if (rows * (shape.runs[3] + 2) > GPU_CODE_ITERATIONS ||
        3 * gpu_steps(shape.runs[1], rows) > GPU_CODE_ITERATIONS) {
        return tn_decline(why, "a sum of %lld runs of %lld values", (long long)shape.runs[1],
                          (long long)shape.runs[3]);
    }
    return TN_OK;
}

void gpu_code_reduce_write(gpu_recipe* recipe, const tn_node* node) {
    reduction shape;
    find_runs(node, &shape);
    const int64_t count = shape.runs[1] * shape.runs[3];
    const bool is_mean = node->reduce->kind == TN_REDUCE_MEAN;
    const bool is_fixed = is_mean && tn_mean_is_fixed(node, count);
    pooling self = start_pooling(recipe, node, is_fixed ? POOLED_SUM : POOLED_REAL);
    if (is_fixed) {
        const tn_fixed_multiplier multiplier = tn_fixed_mean(node, count);
        self.parameters.y[Y_SCALING] = SCALING_AMPLIFYING;
        self.parameters.factors[0] = multiplier.mantissa;
        self.parameters.factors[1] = multiplier.exponent;
    } else {
        self.parameters.factors[0] = gpu_float_word(node->inputs[0]->scale);
        self.parameters.factors[1] = gpu_float_word(node->outputs[0]->scale);
    }
    self.parameters.divisor = is_mean ? (int)count : 1;
    add_reduction(recipe, &self, &shape);
}
