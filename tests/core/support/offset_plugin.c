/// The backend "offset", whose every unary op adds a number that tells its builds apart.
#include <tenon/kit.h>

float absent_offset(void);

static tn_status add_offset(const tn_node* node, const tn_execution* execution, tn_message* why) {
    (void)why;
#if defined(NEEDS_LIBRARY)
    const float offset = absent_offset();
#elif defined(SECOND)
    const float offset = 2;
#else
    const float offset = 1;
#endif
    const float* x = execution->inputs[0]->data;
    float* y = execution->outputs[0]->data;
    for (int64_t i = 0; i < tn_tensor_count(node->outputs[0]); i++) y[i] = x[i] + offset;
    return TN_OK;
}

static const tn_kit_op ops[] = {{TN_OP_UNARY, .run = add_offset}};

static tn_status supports(tn_device* device, const tn_node* node, tn_message* why) {
    return tn_kit_supports(ops, TN_COUNT(ops), device, node, why);
}

static tn_status create(tn_device* device, const tn_node* node, tn_workload** out_workload,
                        tn_message* why) {
    return tn_kit_create(ops, TN_COUNT(ops), device, node, out_workload, why);
}

#ifdef NO_ENTRY
#define tn_plugin_entry misnamed_entry
TN_API const tn_plugin* misnamed_entry(void);
#endif

const tn_plugin* tn_plugin_entry(void) {
    static tn_plugin plugin = {TN_PLUGIN_HEADER, .id = "offset", .supports = supports,
                               .create_workload = create};
#if defined(OTHER_MAJOR)
    plugin.abi_major = TN_ABI_MAJOR + 1;
#elif defined(NEWER_MINOR)
    plugin.oldest_host_minor = TN_ABI_MINOR + 1;
#elif defined(SHORT_STRUCT)
    plugin.struct_size = 8;
#endif
    return &plugin;
}
