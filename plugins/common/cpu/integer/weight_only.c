// f32 products whose weights stay the bytes that they are, so that a look-up can share them.
#include "integer/codes.h"
#include "tiling.h"

/// A block's rows stay in L2 while the weights pass.
#define BLOCK_BYTES (128 << 10)
/// The kernel's tile, and the columns that fill a cache line of the output.
#define ROW_MULTIPLE 3
#define PANEL_COLUMNS 16

typedef struct weight_only_workload {
    cpu_workload base;
    const cpu_integer_kernels* kernels;
    const tn_node* node;
} weight_only_workload;

typedef struct weight_only_job {
    const cpu_integer_kernels* kernels;
    cpu_weight_only_call whole;
} weight_only_job;

static void multiply_block(const void* user, const cpu_block* block) {
    const weight_only_job* job = user;
    cpu_weight_only_call call = job->whole;
    const size_t column = block->panel * PANEL_COLUMNS;
    call.rows = block->rows;
    call.columns = cpu_min(block->panel_end * PANEL_COLUMNS, call.columns) - column;
    call.x += block->row * call.depth;
    call.weights += column * call.depth;
    call.y += block->row * call.y_stride + column;
    job->kernels->weight_only(&call);
}

static tn_status execute(const tn_workload* workload, const tn_execution* execution,
                         tn_message* why) {
    const weight_only_workload* self = (const weight_only_workload*)workload;
    const tn_tensor* x = self->node->inputs[0];
    const tn_tensor* weights = self->node->inputs[1];
    const cpu_weight_only_call whole = {
        .rows = (size_t)tn_dims_product(x, 0, x->rank - 1),
        .depth = (size_t)weights->dims[1],
        .columns = (size_t)weights->dims[0],
        .x = execution->inputs[0]->data,
        .weights = execution->inputs[1]->data,
        .is_signed = weights->dtype == TN_I8,
        .zero_point = *(const uint8_t*)execution->inputs[3]->data ^ cpu_codes_of(weights).flip,
        .scale = *(const float*)execution->inputs[2]->data,
        .y = execution->outputs[0]->data,
        .y_stride = (size_t)weights->dims[0],
    };
    cpu_tiling tiling = {
        .rows = whole.rows,
        .panels = cpu_divide_up(whole.columns, PANEL_COLUMNS),
        .row_multiple = ROW_MULTIPLE,
        .block_rows = cpu_round_up(BLOCK_BYTES / sizeof(float) / whole.depth + 1, ROW_MULTIPLE),
    };
    const double count = (double)tn_tensor_count(weights);
    cpu_tiling_share(&tiling, execution->threads->count, (double)whole.rows * count / 8,
                     (double)tn_tensor_count(x) / 4, count / 8);
    const weight_only_job job = {self->kernels, whole};
    return cpu_tiling_run(&tiling, execution, multiply_block, &job, why);
}

static tn_status supports(tn_device* device, const tn_node* node, tn_message* why) {
    (void)device;
    return tn_tensor_count(node->inputs[1]) ? TN_OK : tn_decline(why, "empty weights");
}

static tn_status create(tn_device* device, const tn_node* node, tn_workload** out_workload,
                        tn_message* why) {
    static const tn_iworkload vtable = CPU_VTABLE(execute, .resize = cpu_nothing_to_plan);
    weight_only_workload* self =
        cpu_workload_new(device, &vtable, sizeof *self, "q8 weight only", out_workload, why);
    if (!self) return TN_NO_MEMORY;
    self->kernels = cpu_integer_kernels_of(device);
    self->node = node;
    self->base.requirements.over_read = CPU_INTEGER_OVERRUN;
    return TN_OK;
}

static const tn_kit_op ops[] = {{TN_OP_WEIGHT_ONLY_MATMUL, supports, .create = create}};
const cpu_op_table cpu_weight_only_ops = {ops, TN_COUNT(ops)};
