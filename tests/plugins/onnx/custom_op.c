/// The op "acme.Scale": y = x * factors * gain, as i32 where the model declares that.
#include <tenon/kit.h>

static const tn_attribute* attribute_of(const tn_node* node, const char* name, int32_t type) {
    for (uint32_t index = 0; index < node->custom->attribute_count; index++) {
        const tn_attribute* each = node->custom->attributes[index];
        if (strcmp(each->name, name) == 0 && each->type == type) return each;
    }
    return NULL;
}

static tn_status infer(const tn_node* node, tn_tensor* const* outputs, tn_message* why) {
    if (!attribute_of(node, "gain", TN_ATTRIBUTE_INTS)) {
        return tn_fail(why, TN_INVALID, "it needs a whole gain");
    }
    const tn_tensor* x = node->inputs[0];
    *outputs[0] = tn_tensor_of(outputs[0]->dtype ? outputs[0]->dtype : x->dtype, x->rank, x->dims);
    return TN_OK;
}

static tn_status scale(const tn_node* node, const tn_execution* execution, tn_message* why) {
    const tn_attribute* factors = attribute_of(node, "factors", TN_ATTRIBUTE_FLOATS);
    const tn_attribute* gain = attribute_of(node, "gain", TN_ATTRIBUTE_INTS);
    if (!factors || !gain) return tn_fail(why, TN_INVALID, "it needs factors and a gain");
    const float* x = execution->inputs[0]->data;
    for (int64_t index = 0; index < tn_tensor_count(node->outputs[0]); index++) {
        const float factor = ((const float*)factors->values)[index % factors->count];
        const float value = x[index] * factor * (float)*(const int64_t*)gain->values;
        if (node->outputs[0]->dtype == TN_I32) {
            ((int32_t*)execution->outputs[0]->data)[index] = (int32_t)value;
        } else {
            ((float*)execution->outputs[0]->data)[index] = value;
        }
    }
    return TN_OK;
}

static const tn_kit_op ops[] = {{TN_OP_CUSTOM, .run = scale}};

static tn_status supports(tn_device* device, const tn_node* node, tn_message* why) {
    return tn_kit_supports(ops, TN_COUNT(ops), device, node, why);
}

static tn_status create(tn_device* device, const tn_node* node, tn_workload** out_workload,
                        tn_message* why) {
    return tn_kit_create(ops, TN_COUNT(ops), device, node, out_workload, why);
}

static const void* extension(const char* id) {
    static const char* const names[] = {"acme.Scale", NULL};
    static const tn_custom_op_extension custom = {sizeof custom, names, infer};
    return strcmp(id, TN_EXTENSION_CUSTOM_OP) == 0 ? &custom : NULL;
}

const tn_plugin* tn_plugin_entry(void) {
    static const tn_plugin plugin = {TN_PLUGIN_HEADER, .id = "acme", .supports = supports,
                                     .create_workload = create, .extension = extension};
    return &plugin;
}
