/// Whole kernels, on host memory and for every type, of ops that gain little from a device.
/// They are a `tn_kit_op`'s `run` and `scratch_bytes`.
#ifndef TENON_SCALAR_KERNELS_H
#define TENON_SCALAR_KERNELS_H

#include <tenon/plugin.h>

tn_status tn_scalar_check(const tn_node* node, const tn_execution* execution, tn_message* why);
tn_status tn_scalar_range(const tn_node* node, const tn_execution* execution, tn_message* why);
tn_status tn_scalar_roi_align(const tn_node* node, const tn_execution* execution, tn_message* why);
tn_status tn_scalar_debug(const tn_node* node, const tn_execution* execution, tn_message* why);

tn_status tn_scalar_detection(const tn_node* node, const tn_execution* execution, tn_message* why);
size_t tn_scalar_detection_scratch(const tn_node* node);

#endif
