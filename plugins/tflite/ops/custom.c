// Custom ops: TFLite's own detection op, and those that a plugin defines.
#include <math.h>

#include "builtins.h"
#include "flexbuffer.h"

/// Adds `node` with as many outputs as the op has, and sets them.
static void add_with_outputs(tfl_op* op, tn_node node, const tn_tensor* const* types) {
    node.output_count = op->source.outputs.count;
    node.outputs = types;
    const tn_tensor** results = tfl_allocate(op->emitter, node.output_count, sizeof *results);
    if (!results) return;
    op->builder->node(op->builder, &node, results);
    for (uint32_t index = 0; index < node.output_count; index++) {
        tfl_set_output(op, index, results[index]);
    }
}

const tn_tensor* tfl_detection_post_process(tfl_op* op) {
    enum { DEFAULT_DETECTIONS_PER_CLASS = 100 };
    static const char* const scale_names[] = {"y_scale", "x_scale", "h_scale", "w_scale"};
    const tn_custom_desc options = tfl_describe_custom_op(op);
    tn_detection_desc desc = {
        .struct_size = sizeof desc,
        .class_count = tfl_int_option(op, &options, "num_classes", NAN),
        .max_detections = tfl_int_option(op, &options, "max_detections", NAN),
        .max_classes_per_detection = tfl_int_option(op, &options, "max_classes_per_detection", NAN),
        .per_class = tfl_int_option(op, &options, "use_regular_nms", 0),
        .detections_per_class =
            tfl_int_option(op, &options, "detections_per_class", DEFAULT_DETECTIONS_PER_CLASS),
        .score_threshold = (float)tfl_number_option(op, &options, "nms_score_threshold", 0),
        .iou_threshold = (float)tfl_number_option(op, &options, "nms_iou_threshold", NAN),
    };
    for (size_t index = 0; index < TN_COUNT(scale_names); index++) {
        desc.scales[index] = (float)tfl_number_option(op, &options, scale_names[index], NAN);
    }
    const tn_tensor* inputs[3];
    for (uint32_t index = 0; index < TN_COUNT(inputs); index++) {
        inputs[index] = tfl_real(op->builder, tfl_input(op, index));
    }
    add_with_outputs(op, tn_node_of(TN_OP_DETECTION_POST_PROCESS, &desc, 3, inputs), NULL);
    return NULL;
}

const tn_tensor* tfl_plugin_op(tfl_op* op) {
    const uint32_t input_count = op->source.inputs.count;
    const uint32_t output_count = op->source.outputs.count;
    const tn_custom_desc desc = tfl_describe_custom_op(op);
    const tn_tensor** inputs = tfl_allocate(op->emitter, input_count, sizeof *inputs);
    const tn_tensor** pointers = tfl_allocate(op->emitter, output_count, sizeof *pointers);
    tn_tensor* types = tfl_allocate(op->emitter, output_count, sizeof *types);
    if (!inputs || !pointers || !types) return NULL;
    for (uint32_t index = 0; index < input_count; index++) {
        inputs[index] = tfl_optional_input(op, index);
    }
    for (uint32_t index = 0; index < output_count; index++) {
        types[index] = tfl_output_type(op, index);
        pointers[index] = &types[index];
    }
    add_with_outputs(op, tn_node_of(TN_OP_CUSTOM, &desc, input_count, inputs), pointers);
    return NULL;
}
