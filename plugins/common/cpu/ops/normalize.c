// The layer, RMS, instance and L2 norms.
#include "ops/spelt_out.h"
#include "workload.h"

typedef struct norm_workload {
    cpu_workload base;
    cpu_span span;
    bool in_columns;
    size_t strip;  ///< The columns in an item of work.
    cpu_norm_params params;
    int32_t x;  ///< These three are positions among the inputs, or -1.
    int32_t gamma;
    int32_t beta;
} norm_workload;

typedef struct norm_job {
    const norm_workload* self;
    cpu_norm_params params;
    const float* x;
    float* y;
} norm_job;

static void normalize_rows(const void* user, size_t begin, size_t end, uint32_t thread) {
    (void)thread;
    const norm_job* job = user;
    const size_t count = job->self->span.length;
    job->self->base.kernels->normalize(end - begin, count, job->x + begin * count, &job->params,
                                       job->y + begin * count);
}

static void normalize_strips(const void* user, size_t begin, size_t end, uint32_t thread) {
    (void)thread;
    const norm_job* job = user;
    const norm_workload* self = job->self;
    const cpu_span span = self->span;
    const size_t strips = cpu_divide_up(span.inner, self->strip);
    for (size_t item = begin; item < end; item++) {
        const size_t column = item % strips * self->strip;
        const size_t at = item / strips * span.length * span.inner + column;
        cpu_norm_params params = job->params;
        if (params.gamma) params.gamma += column;
        if (params.beta) params.beta += column;
        self->base.kernels->normalize_columns(span.length,
                                              cpu_min(self->strip, span.inner - column),
                                              job->x + at, span.inner, &params, job->y + at);
    }
}

static tn_status norm_execute(const tn_workload* workload, const tn_execution* execution,
                              tn_message* why) {
    (void)why;
    const norm_workload* self = (const norm_workload*)workload;
    norm_job job = {self, self->params, execution->inputs[self->x]->data,
                    execution->outputs[0]->data};
    if (self->gamma >= 0) job.params.gamma = execution->inputs[self->gamma]->data;
    if (self->beta >= 0) job.params.beta = execution->inputs[self->beta]->data;
    const cpu_span span = self->span;
    if (self->in_columns) {
        cpu_parallel(execution, span.outer * cpu_divide_up(span.inner, self->strip),
                     span.length * self->strip + 60, normalize_strips, &job);
    } else {
        cpu_parallel(execution, span.outer, span.length * 2 / 3 + 60, normalize_rows, &job);
    }
    return TN_OK;
}

/// A norm, as a node or a group gives it.
typedef struct norm {
    tn_op op;
    uint32_t axis;  ///< The first that is normalised.
    float epsilon;
    const tn_tensor* x;
    const tn_tensor* gamma;
    const tn_tensor* beta;
} norm;

static cpu_span span_of(const norm* spec) {
    const tn_tensor* x = spec->x;
    if (spec->op == TN_OP_L2_NORM) return cpu_span_of(x, (int32_t)spec->axis);
    const bool is_instance = spec->op == TN_OP_INSTANCE_NORM;
    const uint32_t first = is_instance ? 1 : spec->axis;
    const uint32_t end = x->rank - is_instance;
    return (cpu_span){(size_t)tn_dims_product(x, 0, first), (size_t)tn_dims_product(x, first, end),
                      (size_t)tn_dims_product(x, end, x->rank)};
}

static tn_status norm_new(tn_device* device, const norm* spec, const tn_tensor* const* inputs,
                          uint32_t input_count, tn_workload** out_workload, tn_message* why) {
    static const tn_iworkload vtable = CPU_VTABLE(norm_execute);
    norm_workload* self =
        cpu_workload_new(device, &vtable, sizeof *self, "norm", out_workload, why);
    if (!self) return TN_NO_MEMORY;
    self->span = span_of(spec);
    // With one channel, an instance norm is one of rows, unless it has a gamma or a beta for them.
    self->in_columns =
        self->span.inner != 1 || (spec->op == TN_OP_INSTANCE_NORM && (spec->gamma || spec->beta));
    // Whole cache lines, and enough strips for the threads.
    const size_t share = self->span.outer * self->span.inner / device->host->thread_count;
    self->strip = cpu_min(CPU_NORM_COLUMNS, cpu_round_up(cpu_max(share, 1), 16));
    self->x = cpu_operand_index(inputs, input_count, spec->x);
    self->gamma = cpu_operand_index(inputs, input_count, spec->gamma);
    self->beta = cpu_operand_index(inputs, input_count, spec->beta);
    for (uint32_t i = 0; i < input_count && !self->in_columns; i++) {
        if (inputs[i] == spec->x) self->base.requirements.in_place_inputs |= UINT64_C(1) << i;
    }
    if (spec->op == TN_OP_L2_NORM) {
        self->params = (cpu_norm_params){.square_scale = 1, .floor = spec->epsilon};
    } else {
        self->params = (cpu_norm_params){spec->op != TN_OP_RMS_NORM, 1 / (float)self->span.length,
                                         spec->epsilon};
    }
    return TN_OK;
}

/// Whether `parameter` is absent, or has one value for each element of a row.
static bool covers_row(const tn_tensor* parameter, const tn_tensor* x, uint32_t axis) {
    if (!parameter) return true;
    if (parameter->rank > x->rank) return false;
    for (uint32_t back = 1; back <= x->rank; back++) {
        const int64_t size = back <= parameter->rank ? parameter->dims[parameter->rank - back] : 1;
        if (size != (x->rank - back >= axis ? x->dims[x->rank - back] : 1)) return false;
    }
    return true;
}

static tn_status norm_supports(tn_device* device, const tn_node* node, tn_message* why) {
    TN_TRY(cpu_supports_f32(device, node, why));
    const tn_tensor* x = node->inputs[0];
    const uint32_t axis = (uint32_t)node->norm->axis;
    if (!covers_row(tn_node_input(node, 1), x, axis) ||
        !covers_row(tn_node_input(node, 2), x, axis)) {
        return tn_decline(why, "gamma or beta lacks the shape of the normalised axes");
    }
    return TN_OK;
}

static tn_status norm_create(tn_device* device, const tn_node* node, tn_workload** out_workload,
                             tn_message* why) {
    const norm spec = {node->op,        (uint32_t)node->norm->axis, node->norm->epsilon,
                       node->inputs[0], tn_node_input(node, 1),     tn_node_input(node, 2)};
    return norm_new(device, &spec, node->inputs, node->input_count, out_workload, why);
}

static const tn_kit_op ops[] = {
    {TN_OP_LAYER_NORM, norm_supports, .create = norm_create},
    {TN_OP_RMS_NORM, norm_supports, .create = norm_create},
    {TN_OP_L2_NORM, cpu_supports_f32, .create = norm_create},
    {TN_OP_INSTANCE_NORM, cpu_supports_f32, .create = norm_create},
};
const cpu_op_table cpu_norm_ops = {ops, TN_COUNT(ops)};

static bool is_square(const tn_node* node) {
    if (cpu_is_binary(node, TN_BINARY_MUL)) return node->inputs[0] == node->inputs[1];
    if (cpu_is_binary(node, TN_BINARY_POW)) {
        return cpu_is_f32_scalar(node->inputs[1]) && *(const float*)node->inputs[1]->data == 2 &&
               tn_same_shape(node->inputs[0], node->outputs[0]);
    }
    return cpu_is_f32_op(node, TN_OP_ACTIVATION) && node->activation->kind == TN_ACTIVATION_SQUARE;
}

/// Takes d / sqrt(variance + epsilon), in one of its spellings, and returns its last node.
static const tn_node* take_division(cpu_match* match, const tn_node* variance, const tn_tensor* d) {
    const tn_node* sum = cpu_take_reader(match, variance);
    if (!cpu_is_binary(sum, TN_BINARY_ADD) ||
        !tn_same_shape(sum->outputs[0], variance->outputs[0]) ||
        !cpu_is_f32_scalar(cpu_other_operand(sum, variance->outputs[0]))) {
        return NULL;
    }
    const tn_node* root = cpu_take_reader(match, sum);
    const tn_node* next = root ? cpu_take_reader(match, root) : NULL;
    if (cpu_is_unary(root, TN_UNARY_SQRT)) {
        if (cpu_is_binary(next, TN_BINARY_DIV)) return next->inputs[0] == d ? next : NULL;
        if (!cpu_is_unary(next, TN_UNARY_RECIPROCAL)) return NULL;
        root = next;
        next = cpu_take_reader(match, root);
    } else if (!cpu_is_unary(root, TN_UNARY_RSQRT)) {
        return NULL;
    }
    return cpu_is_binary(next, TN_BINARY_MUL) && cpu_other_operand(next, root->outputs[0]) == d
               ? next
               : NULL;
}

/// Takes d = x - mean(x), if that is what d is, and nothing else needs it.
static void take_centring(cpu_match* match, const tn_tensor* d, uint32_t axes) {
    const tn_node* difference = cpu_match_producer(match, d);
    if (!cpu_is_binary(difference, TN_BINARY_SUB) || cpu_match_escapes(match, d)) return;
    const tn_node* mean = cpu_match_producer(match, difference->inputs[1]);
    if (!cpu_is_reduction(mean, TN_REDUCE_MEAN) || mean->reduce->axes != axes ||
        mean->inputs[0] != difference->inputs[0] || mean->outputs[0]->use_count != 1) {
        return;
    }
    const size_t size = cpu_match_size(match);
    if (!cpu_match_take(match, difference) || !cpu_match_take(match, mean))
        cpu_match_rewind(match, size);
}

/// Takes a product with gamma or a sum with beta, if one follows, and returns the last node.
static const tn_node* take_affine(cpu_match* match, const tn_node* last, int32_t kind,
                                  uint32_t axis) {
    const tn_tensor* y = last->outputs[0];
    const tn_node* next = cpu_match_only_consumer(match, y);
    if (!cpu_is_binary(next, kind)) return last;
    const tn_tensor* parameter = cpu_other_operand(next, y);
    return tn_is_constant(parameter) && covers_row(parameter, y, axis) &&
                   cpu_match_take(match, next)
               ? next
               : last;
}

/// The seed is mean(d^2), of an RMS norm of d; or of a layer norm, if d is x - mean(x).
static bool norm_match(tn_device* device, cpu_match* match, const tn_node* seed) {
    (void)device;
    if (!cpu_is_reduction(seed, TN_REDUCE_MEAN) || !seed->reduce->axes) return false;
    const uint32_t axis = (uint32_t)__builtin_ctz(seed->reduce->axes);
    const tn_node* square = cpu_match_producer(match, seed->inputs[0]);
    if (seed->reduce->axes + (1U << axis) != 1U << seed->inputs[0]->rank || !is_square(square) ||
        seed->inputs[0]->use_count != 1 || !cpu_match_take(match, square)) {
        return false;
    }
    const tn_node* last = take_division(match, seed, square->inputs[0]);
    if (!last) return false;
    take_centring(match, square->inputs[0], seed->reduce->axes);
    last = take_affine(match, last, TN_BINARY_MUL, axis);
    take_affine(match, last, TN_BINARY_ADD, axis);
    return true;
}

/// Each node of such a group reads the one before it, so their order is known.
static tn_status group_create(tn_device* device, const tn_graph* group, tn_workload** out_workload,
                              tn_message* why) {
    const tn_node* const* nodes = group->nodes;
    const bool centred = nodes[0]->op == TN_OP_REDUCE;
    const uint32_t variance = centred ? 3 : 1;
    norm spec = {
        .op = centred ? TN_OP_LAYER_NORM : TN_OP_RMS_NORM,
        .axis = (uint32_t)__builtin_ctz(nodes[variance]->reduce->axes),
        .epsilon =
            *(const float*)cpu_other_operand(nodes[variance + 1], nodes[variance]->outputs[0])
                 ->data,
        .x = nodes[0]->inputs[0],
    };
    const uint32_t division = variance + (nodes[variance + 3]->op == TN_OP_UNARY ? 4 : 3);
    for (uint32_t i = division + 1; i < group->node_count; i++) {
        const tn_tensor** parameter =
            nodes[i]->binary->kind == TN_BINARY_MUL ? &spec.gamma : &spec.beta;
        *parameter = cpu_other_operand(nodes[i], nodes[i - 1]->outputs[0]);
    }
    return norm_new(device, &spec, group->inputs, group->input_count, out_workload, why);
}

const cpu_pattern cpu_norm_pattern = {norm_match, group_create};
