// cast(indices == keys) times a constant matrix, which is how JAX exports a table look-up. All but
// one of each row's products are zero, so the row of the matrix is copied instead.
#include <math.h>
#include <string.h>

#include "ops/spelt_out.h"
#include "workload.h"

/// What is found once by reading the constants through.
typedef struct table_facts {
    bool is_finite;   ///< Otherwise 0 times a weight can be NaN, and no product may be skipped.
    bool is_counted;  ///< Key i is i.
} table_facts;

typedef struct embedding_workload {
    cpu_workload base;
    const tn_tensor* index_tensor;
    size_t key_count;
    size_t width;
    tn_dtype dtype;
    const table_facts* facts;
    int32_t indices;  ///< These three are positions among the inputs.
    int32_t keys;
    int32_t weights;
} embedding_workload;

typedef struct embedding_job {
    const embedding_workload* self;
    const void* indices;
    const void* keys;
    const float* weights;
    float* y;
    const tn_execution* execution;
} embedding_job;

static void sum_products(const embedding_job* job, int64_t index, float* y) {
    static const cpu_map_params no_clamp = {.low = -INFINITY, .high = INFINITY};
    const embedding_workload* self = job->self;
    memset(y, 0, self->width * sizeof *y);
    for (size_t k = 0; k < self->key_count; k++) {
        const float hit = tn_get_integer(self->dtype, job->keys, k) == index ? 1 : 0;
        if (hit == 0 && self->facts->is_finite) continue;
        const cpu_map_tile tile = {
            1, self->width, {{job->weights + k * self->width}, {&hit, 0, true}, {y}}, y};
        self->base.kernels->maps->multiply_add(&tile, &no_clamp);
    }
}

static void look_up(const void* user, size_t begin, size_t end, uint32_t thread) {
    (void)thread;
    const embedding_job* job = user;
    const embedding_workload* self = job->self;
    for (size_t row = begin; row < end && !tn_cancelled(job->execution); row++) {
        const int64_t index = tn_get_integer(self->dtype, job->indices, row);
        float* y = job->y + row * self->width;
        if (self->facts->is_finite && self->facts->is_counted &&
            (uint64_t)index < self->key_count) {
            memcpy(y, job->weights + (size_t)index * self->width, self->width * sizeof *y);
        } else {
            sum_products(job, index, y);
        }
    }
}

static tn_status embedding_execute(const tn_workload* workload, const tn_execution* execution,
                                   tn_message* why) {
    const embedding_workload* self = (const embedding_workload*)workload;
    const embedding_job job = {self,
                               execution->inputs[self->indices]->data,
                               execution->inputs[self->keys]->data,
                               execution->inputs[self->weights]->data,
                               execution->outputs[0]->data,
                               execution};
    const size_t rows = (size_t)tn_tensor_count(self->index_tensor);
    cpu_parallel(execution, rows, self->width / 4 + 10, look_up, &job);
    return cpu_outcome(execution, why);
}

/// Takes the producer of `tensor` if it is an `op` whose result nothing else needs.
static const tn_node* take_producer(cpu_match* match, const tn_tensor* tensor, tn_op op) {
    const tn_node* node = cpu_match_producer(match, tensor);
    return node && node->op == op && tensor->use_count == 1 && cpu_match_take(match, node) ? node
                                                                                           : NULL;
}

static const tn_tensor* keys_of(const tn_node* equal) {
    return equal->inputs[!tn_is_constant(equal->inputs[0])];
}

static bool embedding_match(tn_device* device, cpu_match* match, const tn_node* seed) {
    (void)device;
    if (!cpu_is_f32_op(seed, TN_OP_MATMUL) || seed->matmul->transpose_a ||
        seed->matmul->transpose_b || !tn_is_constant(seed->inputs[1]) ||
        seed->inputs[1]->rank != 2 || seed->inputs[1]->dtype != TN_F32) {
        return false;
    }
    const tn_node* cast = take_producer(match, seed->inputs[0], TN_OP_CAST);
    const tn_node* equal = cast ? take_producer(match, cast->inputs[0], TN_OP_COMPARE) : NULL;
    if (!equal || equal->compare->kind != TN_COMPARE_EQUAL) return false;
    const tn_tensor* keys = keys_of(equal);
    const tn_tensor* indices = cpu_other_operand(equal, keys);
    const int64_t key_count = seed->inputs[1]->dims[0];
    const tn_node* broadcast = take_producer(match, indices, TN_OP_BROADCAST_TO);
    if (broadcast) indices = broadcast->inputs[0];
    return tn_is_constant(keys) && !tn_dtype_is_float(keys->dtype) && !tn_is_quantized(keys) &&
           key_count > 0 && tn_tensor_count(keys) == key_count &&
           tn_tensor_channels(keys) == key_count && tn_tensor_channels(indices) == 1 &&
           tn_tensor_count(indices) * key_count == tn_tensor_count(seed->inputs[0]);
}

/// `user` lists the weights and the keys.
static tn_status find_facts(void* user, void* packed, tn_message* why) {
    (void)why;
    const tn_tensor* weights = ((const tn_tensor**)user)[0];
    const tn_tensor* keys = ((const tn_tensor**)user)[1];
    table_facts* facts = packed;
    *facts = (table_facts){.is_finite = true, .is_counted = true};
    for (int64_t i = 0, count = tn_tensor_count(weights); i < count; i++) {
        if (!isfinite(((const float*)weights->data)[i])) facts->is_finite = false;
    }
    for (int64_t k = 0; k < weights->dims[0]; k++) {
        if (tn_get_integer(keys->dtype, keys->data, (size_t)k) != k) facts->is_counted = false;
    }
    return TN_OK;
}

static tn_status embedding_create(tn_device* device, const tn_graph* group,
                                  tn_workload** out_workload, tn_message* why) {
    static const tn_iworkload vtable = CPU_VTABLE(embedding_execute, .resize = cpu_nothing_to_plan);
    embedding_workload* self =
        cpu_workload_new(device, &vtable, sizeof *self, "embedding", out_workload, why);
    if (!self) return TN_NO_MEMORY;
    const tn_node* equal = group->nodes[group->node_count - 3];
    const tn_tensor* weights = group->nodes[group->node_count - 1]->inputs[1];
    const tn_tensor* keys = keys_of(equal);
    const tn_tensor* indices =
        equal == group->nodes[0] ? cpu_other_operand(equal, keys) : group->nodes[0]->inputs[0];
    self->index_tensor = indices;
    self->key_count = (size_t)weights->dims[0];
    self->width = (size_t)weights->dims[1];
    self->dtype = keys->dtype;
    self->indices = cpu_operand_index(group->inputs, group->input_count, indices);
    self->keys = cpu_operand_index(group->inputs, group->input_count, keys);
    self->weights = cpu_operand_index(group->inputs, group->input_count, weights);
    const tn_tensor* sources[] = {weights, keys};
    const tn_pack_request request = {
        .struct_size = sizeof request,
        .source_count = TN_COUNT(sources),
        .sources = sources,
        .tag = "embedding",
        .tag_size = sizeof "embedding",
        .bytes = sizeof(table_facts),
        .fill = find_facts,
        .user = (void*)sources,
    };
    const void* facts = NULL;
    const tn_status status = device->host->pack(device->host, &request, &facts, why);
    self->facts = facts;
    if (status != TN_OK) vtable.destroy(*out_workload);
    return status;
}

const cpu_pattern cpu_embedding_pattern = {embedding_match, embedding_create};
