#include "scalar/roi_align.h"

#include "kernels.h"

/// One channel of one box.
typedef struct region {
    const tn_execution* execution;
    ref_view x;
    int32_t kind;
    int64_t origin;  ///< The element of the image's first pixel.
    tn_roi_side rows;
    tn_roi_side columns;
} region;

static double add_sample(const region* self, double total, const tn_roi_sample* row,
                         const tn_roi_sample* column) {
    const int64_t* dims = self->x.tensor->dims;
    for (int corner = 0; corner < 4; corner++) {
        const int64_t pixel = row->pixels[corner / 2] * dims[2] + column->pixels[corner % 2];
        const double term = row->weights[corner / 2] * column->weights[corner % 2] *
                            ref_real(&self->x, self->origin + pixel * dims[3]);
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

tn_status ref_roi_align(const tn_node* node, const tn_execution* execution, tn_message* why) {
    const ref_view boxes = ref_input(node, execution, 1);
    const ref_view images = ref_input(node, execution, 2);
    const ref_view y = ref_output(node, execution, 0);
    const int64_t* dims = y.tensor->dims;
    region self = {execution, ref_input(node, execution, 0), node->roi_align->kind};
    for (int64_t box = 0, at = 0; box < dims[0]; box++) {
        int64_t image = 0;
        TN_TRY(ref_read_index(&images, box, self.x.tensor, 0, &image, why));
        self.columns =
            tn_roi_side_of(node, 1, ref_real(&boxes, 4 * box), ref_real(&boxes, 4 * box + 2));
        self.rows =
            tn_roi_side_of(node, 0, ref_real(&boxes, 4 * box + 1), ref_real(&boxes, 4 * box + 3));
        for (int64_t bin = 0; bin < dims[1] * dims[2]; bin++) {
            for (int64_t channel = 0; channel < dims[3]; channel++) {
                self.origin = image * tn_dims_product(self.x.tensor, 1, 4) + channel;
                ref_set_real(&y, at++,
                             pool_bin(&self, (int32_t)(bin / dims[2]), (int32_t)(bin % dims[2])));
            }
            TN_TRY(ref_check_cancel(execution, why));
        }
    }
    return TN_OK;
}
