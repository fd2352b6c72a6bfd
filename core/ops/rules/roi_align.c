#include <math.h>

#include "ops/rules/rules.h"

tn_status tn_infer_roi_align(const tn_node* node, tn_tensor* const* outputs, tn_message* why) {
    const tn_roi_align_desc* desc = node->roi_align;
    const tn_tensor* x = node->inputs[0];
    const tn_tensor* boxes = node->inputs[1];
    TN_TRY(tn_check_range("the kind", desc->kind, TN_ROI_AVERAGE, TN_ROI_MAX, why));
    TN_TRY(tn_check_at_least("the output's height", desc->size[0], 1, why));
    TN_TRY(tn_check_at_least("the output's width", desc->size[1], 1, why));
    TN_TRY(tn_check_at_least("the number of samples", desc->samples, 0, why));
    TN_REQUIRE(isfinite(desc->scale), "the scale is %g; it must be finite", desc->scale);
    TN_TRY(tn_check_class("the input", x, TN_CLASS_FLOAT, why));
    TN_TRY(tn_check_rank("the input", x, 4, 4, why));
    TN_TRY(tn_check_at_least("the input's height", x->dims[1], 1, why));
    TN_TRY(tn_check_at_least("the input's width", x->dims[2], 1, why));
    TN_TRY(tn_check_same_type("the box tensor", boxes, x, why));
    TN_TRY(tn_check_rank("the box tensor", boxes, 2, 2, why));
    const int64_t count = boxes->dims[0];
    TN_TRY(tn_check_shape("the box tensor", boxes, 2, (int64_t[]){count, 4}, why));
    TN_TRY(tn_check_class("the index tensor", node->inputs[2], TN_CLASS_WIDE, why));
    TN_TRY(tn_check_vector("the index tensor", node->inputs[2], count, why));
    tn_tensor* y = outputs[0];
    tn_copy_shape(y, x);
    y->dims[0] = count;
    y->dims[1] = desc->size[0];
    y->dims[2] = desc->size[1];
    return tn_keep_type(y, x, why);
}
