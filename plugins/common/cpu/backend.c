#include "backend.h"

#include <string.h>

#include "device.h"
#include "grouping.h"

extern const cpu_op_table cpu_block_gather_ops;
extern const cpu_op_table cpu_block_product_ops;
extern const cpu_op_table cpu_dynamic_product_ops;
extern const cpu_op_table cpu_dynamic_quantize_ops;
extern const cpu_op_table cpu_integer_elementwise_ops;
extern const cpu_op_table cpu_integer_layer_ops;
extern const cpu_op_table cpu_integer_pooling_ops;
extern const cpu_op_table cpu_integer_resize_ops;
extern const cpu_op_table cpu_integer_softmax_ops;
extern const cpu_op_table cpu_cumsum_ops;
extern const cpu_op_table cpu_dense_ops;
extern const cpu_op_table cpu_elementwise_ops;
extern const cpu_op_table cpu_indexing_ops;
extern const cpu_op_table cpu_local_response_ops;
extern const cpu_op_table cpu_movement_ops;
extern const cpu_op_table cpu_norm_ops;
extern const cpu_op_table cpu_pad_ops;
extern const cpu_op_table cpu_parts_ops;
extern const cpu_op_table cpu_pool_ops;
extern const cpu_op_table cpu_random_ops;
extern const cpu_op_table cpu_ranking_ops;
extern const cpu_op_table cpu_recurrent_ops;
extern const cpu_op_table cpu_reduce_ops;
extern const cpu_op_table cpu_resize_ops;
extern const cpu_op_table cpu_roi_align_ops;
extern const cpu_op_table cpu_rotary_ops;
extern const cpu_op_table cpu_selection_ops;
extern const cpu_op_table cpu_softmax_ops;
extern const cpu_op_table cpu_suppression_ops;
extern const cpu_op_table cpu_wide_matmul_ops;

/// A node goes to the first table that accepts it.
static const cpu_op_table* const op_tables[] = {
    &cpu_integer_elementwise_ops,
    &cpu_integer_layer_ops,
    &cpu_integer_pooling_ops,
    &cpu_integer_resize_ops,
    &cpu_integer_softmax_ops,
    &cpu_cumsum_ops,
    &cpu_dense_ops,
    &cpu_elementwise_ops,
    &cpu_indexing_ops,
    &cpu_local_response_ops,
    &cpu_movement_ops,
    &cpu_norm_ops,
    &cpu_pad_ops,
    &cpu_parts_ops,
    &cpu_pool_ops,
    &cpu_random_ops,
    &cpu_ranking_ops,
    &cpu_recurrent_ops,
    &cpu_reduce_ops,
    &cpu_resize_ops,
    &cpu_roi_align_ops,
    &cpu_selection_ops,
    &cpu_softmax_ops,
    &cpu_suppression_ops,
    &cpu_rotary_ops,
    &cpu_wide_matmul_ops,
    &cpu_dynamic_product_ops,
    &cpu_dynamic_quantize_ops,
    &cpu_block_gather_ops,
    &cpu_block_product_ops,
};

/// The best level up to index `cap` that this CPU has; or NULL, with the reason.
static const cpu_level* best_level(size_t cap, tn_message* why) {
    for (size_t i = cap + 1; i-- > 0;) {
        if (cpu_levels[i].is_available()) return &cpu_levels[i];
    }
    tn_fail(why, TN_NOT_FOUND, "it needs a CPU with %s, which this one lacks",
            cpu_levels[0].instructions);
    return NULL;
}

tn_status cpu_describe_device(const tn_host* host, uint32_t index, tn_device_info* out_info,
                              tn_message* why) {
    (void)host;
    if (index > 0) return tn_fail(why, TN_NOT_FOUND, "the CPU is the only device");
    const cpu_level* level = best_level(cpu_level_count - 1, why);
    if (!level) return TN_NOT_FOUND;
    snprintf(out_info->name, sizeof out_info->name, "CPU (%s)", level->instructions);
    snprintf(out_info->driver, sizeof out_info->driver, "%s", level->name);
    return TN_OK;
}

static tn_status read_options(const tn_host* host, cpu_device* device, tn_message* why) {
    const char* names[CPU_MAX_LEVELS];
    for (size_t i = 0; i < cpu_level_count; i++) names[i] = cpu_levels[i].name;
    int32_t cap = (int32_t)cpu_level_count - 1;
    TN_TRY(tn_kit_option_choice(host, "isa", names, cpu_level_count, &cap, why));
    device->level = best_level((size_t)cap, why);
    if (!device->level) return TN_NOT_FOUND;
    device->fuse = 1;
    TN_TRY(tn_kit_option_integer(host, "fuse", 0, 1, &device->fuse, why));
    static const char* const algorithms[] = {"auto",     "general",        "gemv", "separable",
                                             "winograd", "winograd_large", "f16"};
    TN_TRY(tn_kit_option_choice(host, "algorithm", algorithms, TN_COUNT(algorithms),
                                &device->algorithm, why));
    return TN_OK;
}

tn_status cpu_open_device(const tn_host* host, uint32_t index, tn_device** out_device,
                          tn_message* why) {
    if (index > 0) return tn_fail(why, TN_NOT_FOUND, "the CPU is the only device");
    cpu_device settings = {.base.host = host};
    TN_TRY(read_options(host, &settings, why));
    cpu_device* device = host->allocate(host, sizeof *device);
    if (!device) return tn_fail(why, TN_NO_MEMORY, "out of memory for a device");
    *device = settings;
    *out_device = &device->base;
    return TN_OK;
}

void cpu_close_device(tn_device* device) {
    device->host->release(device->host, device);
}

static bool lists_op(const cpu_op_table* table, tn_op op) {
    for (size_t i = 0; i < table->count; i++) {
        if (table->ops[i].op == op) return true;
    }
    return false;
}

/// The type of an operand that only some tables take: f64, u16, u32 or u64. 0 if there is none.
static tn_dtype rare_type(const tn_node* node) {
    for (uint32_t i = 0; i < node->input_count; i++) {
        if (node->inputs[i] && node->inputs[i]->dtype >= TN_F64) return node->inputs[i]->dtype;
    }
    return node->outputs[0]->dtype >= TN_F64 ? node->outputs[0]->dtype : 0;
}

/// The first table that accepts `node`; or NULL, with the last one's reason in `why`.
static const cpu_op_table* find_table(tn_device* device, const tn_node* node, tn_message* why) {
    const tn_dtype rare = rare_type(node);
    bool listed = false;
    for (size_t i = 0; i < TN_COUNT(op_tables); i++) {
        const cpu_op_table* table = op_tables[i];
        if (!lists_op(table, node->op) || (rare && !table->takes_rare_types)) continue;
        if (tn_kit_supports(table->ops, table->count, device, node, why) == TN_OK) return table;
        listed = true;
    }
    if (!listed) {
        tn_decline(why, "no %s kernel%s%s", node->op_name, rare ? " for " : "",
                   rare ? tn_dtype_name(rare) : "");
    }
    return NULL;
}

tn_status cpu_supports(tn_device* device, const tn_node* node, tn_message* why) {
    return find_table(device, node, why) ? TN_OK : TN_UNSUPPORTED;
}

tn_status cpu_create_workload(tn_device* device, const tn_node* node, tn_workload** out_workload,
                              tn_message* why) {
    const cpu_op_table* table = find_table(device, node, why);
    if (!table) return TN_UNSUPPORTED;
    return tn_kit_create(table->ops, table->count, device, node, out_workload, why);
}

const void* cpu_extension(const char* id) {
    return strcmp(id, TN_EXTENSION_GROUPING) == 0 ? &cpu_grouping : NULL;
}
