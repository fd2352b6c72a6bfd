#include "roi_align.h"

#include <tenon/kit/elements.h>
#include <tenon/kit/kernels.h>

/// One channel of one box.
typedef struct region {
    const tn_execution* execution;
    const tn_tensor* x;
    int32_t kind;
    int64_t origin;  ///< The element of the image's first pixel.
    tn_roi_side rows;
    tn_roi_side columns;
} region;

static double add_sample(const region* self, double total, const tn_roi_sample* row,
                         const tn_roi_sample* column) {
    const int64_t* dims = self->x->dims;
    for (int corner = 0; corner < 4; corner++) {
        const int64_t pixel = row->pixels[corner / 2] * dims[2] + column->pixels[corner % 2];
        const double term = row->weights[corner / 2] * column->weights[corner % 2] *
                            tn_get_real(self->x, self->execution->inputs[0]->data,
                                        (size_t)(self->origin + pixel * dims[3]));
        if (self->kind == TN_ROI_AVERAGE) {
            total += term;
        } else if (term > total || isnan(term)) {
            total = term;
        }
    }
    return total;
}

static double pool_bin(const region* self, int32_t bin_row, int32_t bin_column) {
    const tn_roi_span rows = tn_roi_span_of(&self->rows, bin_row);
    const tn_roi_span columns = tn_roi_span_of(&self->columns, bin_column);
    double total = self->kind == TN_ROI_AVERAGE ? 0 : -INFINITY;
    int64_t inside = 0;
    for (int32_t i = rows.first; i < rows.end && !tn_cancelled(self->execution); i++) {
        tn_roi_sample row;
        if (!tn_roi_locate(&self->rows, bin_row, i, &row)) continue;
        for (int32_t k = columns.first; k < columns.end; k++) {
            tn_roi_sample column;
            if (!tn_roi_locate(&self->columns, bin_column, k, &column)) continue;
            total = add_sample(self, total, &row, &column);
            inside++;
        }
    }
    const int64_t samples = (int64_t)self->rows.samples * self->columns.samples;
    if (!inside) return 0;
    if (self->kind == TN_ROI_AVERAGE) return total / (double)samples;
    return inside < samples && total < 0 ? 0 : total;
}

static tn_roi_side side_of(const tn_node* node, const void* boxes, size_t box, uint32_t axis) {
    return tn_roi_side_of(node, axis, tn_get_real(node->inputs[1], boxes, 4 * box + 1 - axis),
                          tn_get_real(node->inputs[1], boxes, 4 * box + 3 - axis));
}

tn_status tn_kit_roi_align(const tn_node* node, const tn_execution* execution, tn_message* why) {
    const tn_tensor* x = node->inputs[0];
    const int64_t* dims = node->outputs[0]->dims;
    region self = {execution, x, node->roi_align->kind};
    for (size_t box = 0, at = 0; box < (size_t)dims[0]; box++) {
        int64_t image = tn_get_integer(node->inputs[2]->dtype, execution->inputs[2]->data, box);
        if (image < -x->dims[0] || image >= x->dims[0]) {
            return tn_fail(why, TN_INVALID, "index %lld is outside axis 0, whose size is %lld",
                           (long long)image, (long long)x->dims[0]);
        }
        if (image < 0) image += x->dims[0];
        self.rows = side_of(node, execution->inputs[1]->data, box, 0);
        self.columns = side_of(node, execution->inputs[1]->data, box, 1);
        for (int64_t bin = 0; bin < dims[1] * dims[2]; bin++) {
            for (int64_t channel = 0; channel < dims[3]; channel++) {
                self.origin = image * tn_dims_product(x, 1, 4) + channel;
                tn_set_float(x->dtype, execution->outputs[0]->data, at++,
                             pool_bin(&self, (int32_t)(bin / dims[2]), (int32_t)(bin % dims[2])));
            }
            if (tn_cancelled(execution)) return tn_fail(why, TN_CANCELLED, "the run was cancelled");
        }
    }
    return TN_OK;
}
