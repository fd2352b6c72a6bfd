/// Ops that compute each element on its own. The kit has the function of each kind.
#include "kernels.h"

/// Steps through the elements of a node's output, and those of its inputs that broadcast to them.
typedef struct walk {
    const tn_tensor* y;
    tn_index index;
    tn_index strides[3];
} walk;

static walk walk_start(const tn_node* node) {
    walk self = {.y = node->outputs[0]};
    for (uint32_t k = 0; k < node->input_count; k++) {
        self.strides[k] = tn_broadcast_strides(node->inputs[k], self.y->rank);
    }
    return self;
}

/// The current element of input `k`.
static int64_t walk_at(const walk* self, int k) {
    return tn_index_offset(&self->index, &self->strides[k], self->y->rank);
}

static bool walk_next(walk* self) {
    return tn_index_next(&self->index, self->y);
}

tn_status unary_run(const tn_node* node, const tn_execution* execution, tn_message* why) {
    (void)why;
    const operand x = input(node, execution, 0);
    const operand y = output(node, execution, 0);
    const int32_t kind = node->unary->kind;
    const int64_t count = tn_tensor_count(y.tensor);
    for (int64_t i = 0; i < count; i++) {
        if (is_float(x)) {
            set_real(node, y, i, tn_unary_value(kind, get_real(x, i)));
        } else {
            set_integer(node, y, i, tn_unary_integer(kind, x.tensor->dtype, get_integer(x, i)));
        }
    }
    return TN_OK;
}

tn_status binary_run(const tn_node* node, const tn_execution* execution, tn_message* why) {
    (void)why;
    const operand a = input(node, execution, 0);
    const operand b = input(node, execution, 1);
    const operand y = output(node, execution, 0);
    const int32_t kind = node->binary->kind;
    const tn_dtype dtype = a.tensor->dtype;
    walk elements = walk_start(node);
    int64_t i = 0;
    do {
        if (is_float(a)) {
            const double left = get_real(a, walk_at(&elements, 0));
            const double right = get_real(b, walk_at(&elements, 1));
            set_real(node, y, i++, tn_binary_real_of(kind, dtype, left, right));
        } else {
            const int64_t left = get_integer(a, walk_at(&elements, 0));
            const int64_t right = get_integer(b, walk_at(&elements, 1));
            set_integer(node, y, i++, tn_binary_integer_of(kind, dtype, left, right));
        }
    } while (walk_next(&elements));
    return TN_OK;
}

tn_status compare_run(const tn_node* node, const tn_execution* execution, tn_message* why) {
    (void)why;
    const operand a = input(node, execution, 0);
    const operand b = input(node, execution, 1);
    uint8_t* y = execution->outputs[0]->data;
    const int32_t kind = node->compare->kind;
    walk elements = walk_start(node);
    do {
        const int64_t in_a = walk_at(&elements, 0);
        const int64_t in_b = walk_at(&elements, 1);
        if (is_float(a)) {
            *y++ = tn_compare_holds(kind, get_real(a, in_a), get_real(b, in_b));
        } else {
            // A double cannot tell large integers apart, so only their order is passed on.
            const int64_t left = tn_integer_key(get_integer(a, in_a), a.tensor->dtype);
            const int64_t right = tn_integer_key(get_integer(b, in_b), b.tensor->dtype);
            *y++ = tn_compare_holds(kind, left > right, left < right);
        }
    } while (walk_next(&elements));
    return TN_OK;
}

tn_status select_run(const tn_node* node, const tn_execution* execution, tn_message* why) {
    (void)why;
    const uint8_t* condition = execution->inputs[0]->data;
    const operand a = input(node, execution, 1);
    const operand b = input(node, execution, 2);
    const operand y = output(node, execution, 0);
    walk elements = walk_start(node);
    int64_t i = 0;
    do {
        if (condition[walk_at(&elements, 0)]) {
            copy(y, i++, a, walk_at(&elements, 1), 1);
        } else {
            copy(y, i++, b, walk_at(&elements, 2), 1);
        }
    } while (walk_next(&elements));
    return TN_OK;
}

tn_status cast_run(const tn_node* node, const tn_execution* execution, tn_message* why) {
    (void)why;
    const operand x = input(node, execution, 0);
    const operand y = output(node, execution, 0);
    const tn_dtype to = y.tensor->dtype;
    const int64_t count = tn_tensor_count(y.tensor);
    for (int64_t i = 0; i < count; i++) {
        if (is_float(x) && is_float(y)) {
            set_real(node, y, i, get_real(x, i));
        } else if (is_float(x)) {
            set_integer(node, y, i, tn_truncate_to(get_real(x, i), to));
        } else if (is_float(y)) {
            set_real(node, y, i, tn_integer_to_real(get_integer(x, i), x.tensor->dtype, to));
        } else {
            set_integer(node, y, i, get_integer(x, i));
        }
    }
    return TN_OK;
}
