/// Whole kernels, on host memory and for every type, of ops that gain little from a device or have
/// no lowering. They are a `tn_kit_op`'s `run` and `scratch_bytes`.
#ifndef TENON_KIT_KERNELS_H
#define TENON_KIT_KERNELS_H

#include <tenon/plugin.h>

#ifdef __cplusplus
extern "C" {
#endif

tn_status tn_kit_check(const tn_node* node, const tn_execution* execution, tn_message* why);
tn_status tn_kit_range(const tn_node* node, const tn_execution* execution, tn_message* why);
tn_status tn_kit_roi_align(const tn_node* node, const tn_execution* execution, tn_message* why);
tn_status tn_kit_debug(const tn_node* node, const tn_execution* execution, tn_message* why);

/// TN_OP_DETECTION_POST_PROCESS.
tn_status tn_kit_detection(const tn_node* node, const tn_execution* execution, tn_message* why);
size_t tn_kit_detection_scratch(const tn_node* node);

/// TN_OP_NON_MAX_SUPPRESSION.
tn_status tn_kit_suppression(const tn_node* node, const tn_execution* execution, tn_message* why);
size_t tn_kit_suppression_scratch(const tn_node* node);

/// TN_OP_UNIQUE.
tn_status tn_kit_unique(const tn_node* node, const tn_execution* execution, tn_message* why);
size_t tn_kit_unique_scratch(const tn_node* node);

#ifdef __cplusplus
}
#endif

#endif
