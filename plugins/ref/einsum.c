#include <tenon/kit/arithmetic.h>

#include "kernels.h"

/// A label is a letter's code, or for an axis under "..." its distance from the last of those.
/// Sorting by label therefore gives NumPy's order for an output that is left implicit.
enum { LABELS = 128, MAX_OPERANDS = sizeof(((tn_einsum_desc*)0)->equation) };

typedef struct term {
    uint32_t rank;
    uint8_t labels[TN_MAX_RANK];
} term;

typedef struct equation {
    term inputs[MAX_OPERANDS];
    term output;
    int64_t sizes[LABELS];
    uint32_t summed_count;
    uint8_t summed[LABELS];
    bool has_terms;      ///< No operand is empty.
    int64_t at[LABELS];  ///< The position in the loop over all labels.
} equation;

/// Reads the subscripts of a tensor of `rank` axes, and returns where they end.
static const char* read_term(const char* text, uint32_t rank, term* out_term) {
    const char* end = text + strcspn(text, ",-");
    *out_term = (term){0};
    for (const char* next = text; next < end; next++) {
        if (*next != '.') {
            out_term->labels[out_term->rank++] = (uint8_t)*next;
            continue;
        }
        const uint32_t letters = (uint32_t)(end - text) - 3;
        for (uint32_t back = rank - letters; back-- > 0;) {
            out_term->labels[out_term->rank++] = (uint8_t)back;
        }
        next += 2;
    }
    return end;
}

static void imply_output(const uint32_t uses[LABELS], term* out_term) {
    for (int label = TN_MAX_RANK - 1; label >= 0; label--) {
        if (uses[label]) out_term->labels[out_term->rank++] = (uint8_t)label;
    }
    for (int label = 'A'; label < LABELS; label++) {
        if (uses[label] == 1) out_term->labels[out_term->rank++] = (uint8_t)label;
    }
}

static void read_equation(const tn_node* node, equation* self) {
    const char* text = node->einsum->equation;
    uint32_t uses[LABELS] = {0};
    for (uint32_t k = 0; k < node->input_count; k++) {
        const tn_tensor* input = node->inputs[k];
        text = read_term(text + (k > 0), input->rank, &self->inputs[k]);
        for (uint32_t axis = 0; axis < input->rank; axis++) {
            const uint8_t label = self->inputs[k].labels[axis];
            if (!uses[label]++ || input->dims[axis] != 1) self->sizes[label] = input->dims[axis];
        }
    }
    if (*text == '-') {
        read_term(text + 2, node->outputs[0]->rank, &self->output);
    } else {
        imply_output(uses, &self->output);
    }
    for (uint32_t axis = 0; axis < self->output.rank; axis++) uses[self->output.labels[axis]] = 0;
    for (int label = 0; label < LABELS; label++) {
        if (uses[label]) self->summed[self->summed_count++] = (uint8_t)label;
    }
}

/// Steps to the next position of these labels. False after the last, back at the first.
static bool advance(equation* self, const uint8_t* labels, uint32_t count) {
    for (uint32_t k = count; k-- > 0;) {
        if (++self->at[labels[k]] < self->sizes[labels[k]]) return true;
        self->at[labels[k]] = 0;
    }
    return false;
}

static int64_t offset_in(const equation* self, uint32_t operand, const tn_tensor* tensor) {
    int64_t offset = 0;
    for (uint32_t axis = 0; axis < tensor->rank; axis++) {
        const int64_t size = tensor->dims[axis];
        if (size != 1) offset = offset * size + self->at[self->inputs[operand].labels[axis]];
    }
    return offset;
}

/// Sums the products for the current output position, and stores them as element `i`.
static tn_status contract(equation* self, const tn_execution* execution, const ref_view* inputs,
                          uint32_t count, const ref_view* y, int64_t i, tn_message* why) {
    const bool plain = ref_is_plain(y);
    double real = 0;
    int64_t integer = 0;
    for (bool more = self->has_terms; more;
         more = advance(self, self->summed, self->summed_count)) {
        TN_TRY(ref_check_cancel(execution, why));
        double real_term = 1;
        int64_t integer_term = 1;
        for (uint32_t k = 0; k < count; k++) {
            const int64_t offset = offset_in(self, k, inputs[k].tensor);
            if (plain) {
                integer_term = tn_wrapping_multiply(integer_term, ref_raw(&inputs[k], offset));
            } else {
                real_term *= ref_real(&inputs[k], offset);
            }
        }
        real += real_term;
        integer = tn_wrapping_add(integer, integer_term);
    }
    if (plain) {
        ref_set_wrapped(y, i, integer);
    } else {
        ref_set_real(y, i, real);
    }
    return TN_OK;
}

tn_status ref_einsum(const tn_node* node, const tn_execution* execution, tn_message* why) {
    equation self = {.has_terms = true};
    read_equation(node, &self);
    const uint32_t count = node->input_count;
    ref_view inputs[MAX_OPERANDS];
    for (uint32_t k = 0; k < count; k++) {
        inputs[k] = ref_input(node, execution, k);
        self.has_terms &= tn_tensor_count(node->inputs[k]) > 0;
    }
    const ref_view y = ref_output(node, execution, 0);
    int64_t i = 0;
    do {
        TN_TRY(contract(&self, execution, inputs, count, &y, i++, why));
    } while (advance(&self, self.output.labels, self.output.rank));
    return TN_OK;
}
