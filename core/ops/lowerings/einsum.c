/// Einsum as a chain of batched matrix products, from left to right.
#include "ops/einsum_equation.h"
#include "ops/lowerings/lowerings.h"
#include "ops/steps/steps.h"

/// Bit i stands for label i.
typedef uint64_t label_set;

/// A tensor whose axes have these labels, each once and with its full size, which is not 1.
typedef struct factor {
    const tn_tensor* tensor;
    tn_einsum_term term;
} factor;

typedef struct contraction {
    tn_builder* builder;
    tn_einsum_equation equation;
} contraction;

static label_set labels_of(const tn_einsum_term* term) {
    label_set set = 0;
    for (uint32_t axis = 0; axis < term->rank; axis++) set |= UINT64_C(1) << term->labels[axis];
    return set;
}

/// Appends the labels of `from` that are in `set`, and returns the product of their sizes.
static int64_t append(const contraction* self, tn_einsum_term* to, const tn_einsum_term* from,
                      label_set set) {
    int64_t count = 1;
    for (uint32_t axis = 0; axis < from->rank; axis++) {
        const uint8_t label = from->labels[axis];
        if (!(set >> label & 1)) continue;
        if (to->rank == TN_MAX_RANK) {
            tn_build_fail(self->builder, TN_UNSUPPORTED, "a partial product has too many axes");
            break;
        }
        to->labels[to->rank++] = label;
        count = tn_size_multiply(count, self->equation.sizes[label]);
    }
    return count;
}

static factor shaped(const contraction* self, const tn_tensor* tensor, tn_einsum_term term) {
    int64_t dims[TN_MAX_RANK];
    for (uint32_t axis = 0; axis < term.rank; axis++) {
        dims[axis] = self->equation.sizes[term.labels[axis]];
    }
    return (factor){tn_reshape(self->builder, tensor, term.rank, dims), term};
}

/// The tensor of `x`, with its axes in the order of the same labels in `order`.
static const tn_tensor* arranged(const contraction* self, const factor* x,
                                 const tn_einsum_term* order) {
    int32_t axes[TN_MAX_RANK] = {0};
    for (uint32_t to = 0; to < order->rank; to++) {
        for (uint32_t from = 0; from < x->term.rank; from++) {
            if (x->term.labels[from] == order->labels[to]) axes[to] = (int32_t)from;
        }
    }
    return tn_transpose(self->builder, x->tensor, order->rank, axes);
}

/// Keeps the elements whose indices on the axes `first` and `second` are equal, on a last axis.
static factor diagonal(const contraction* self, const factor* x, uint32_t first, uint32_t second) {
    const uint8_t label = x->term.labels[first];
    const int64_t size = self->equation.sizes[label];
    tn_einsum_term term = {0};
    int32_t axes[TN_MAX_RANK];
    int64_t others = 1;
    for (uint32_t axis = 0; axis < x->term.rank; axis++) {
        if (axis == first || axis == second) continue;
        others *= x->tensor->dims[axis];
        axes[term.rank] = (int32_t)axis;
        term.labels[term.rank++] = x->term.labels[axis];
    }
    axes[term.rank] = (int32_t)first;
    axes[term.rank + 1] = (int32_t)second;
    term.labels[term.rank++] = label;
    const tn_tensor* squares = tn_transpose(self->builder, x->tensor, x->term.rank, axes);
    squares = TN_RESHAPE(self->builder, squares, others, size * size);
    return shaped(self, tn_stride(self->builder, squares, 1, 0, size + 1, size), term);
}

static factor operand(const contraction* self, const tn_tensor* x, const tn_einsum_term* written) {
    tn_einsum_term term = {0};
    for (uint32_t axis = 0; axis < x->rank; axis++) {
        if (x->dims[axis] != 1) term.labels[term.rank++] = written->labels[axis];
    }
    // Matrix products of narrow integers widen, so those are widened first.
    if (tn_class_of(x) == TN_CLASS_NARROW) x = tn_cast(self->builder, x, TN_I32);
    factor result = shaped(self, x, term);
    for (uint32_t axis = 1; axis < result.term.rank; axis++) {
        const uint8_t* labels = result.term.labels;
        const uint8_t* twin = memchr(labels, labels[axis], axis);
        if (!twin) continue;
        result = diagonal(self, &result, (uint32_t)(twin - labels), axis);
        axis = 0;
    }
    return result;
}

/// Sums over the labels of `x` that are not `needed`.
static factor summed(const contraction* self, const factor* x, label_set needed) {
    uint32_t axes = 0;
    for (uint32_t axis = 0; axis < x->term.rank; axis++) {
        if (!(needed >> x->term.labels[axis] & 1)) axes |= 1U << axis;
    }
    tn_einsum_term term = {0};
    append(self, &term, &x->term, needed);
    return shaped(self, tn_reduce(self->builder, TN_REDUCE_SUM, x->tensor, axes), term);
}

/// The product of two factors, summed over the labels that are not `needed`.
static factor multiplied(const contraction* self, factor a, factor b, label_set needed) {
    a = summed(self, &a, needed | labels_of(&b.term));
    b = summed(self, &b, needed | labels_of(&a.term));
    const label_set shared = labels_of(&a.term) & labels_of(&b.term);
    tn_einsum_term left = {0};
    const int64_t batch = append(self, &left, &a.term, shared & needed);
    tn_einsum_term right = left;
    const int64_t rows = append(self, &left, &a.term, ~shared);
    tn_einsum_term result = left;
    const int64_t depth = append(self, &left, &a.term, shared & ~needed);
    append(self, &right, &a.term, shared & ~needed);
    const int64_t columns = append(self, &right, &b.term, ~shared);
    append(self, &result, &b.term, ~shared);

    tn_builder* builder = self->builder;
    const tn_tensor* first = TN_RESHAPE(builder, arranged(self, &a, &left), batch, rows, depth);
    const tn_tensor* second =
        TN_RESHAPE(builder, arranged(self, &b, &right), batch, depth, columns);
    const tn_tensor* product = depth == 1 ? tn_mul(builder, first, second)
                                          : tn_build_matmul(builder, first, second, false);
    return shaped(self, product, result);
}

bool tn_lower_einsum(tn_builder* builder, const tn_node* node, const tn_tensor** out_outputs) {
    contraction self = {.builder = builder};
    const tn_einsum_equation* equation = &self.equation;
    if (tn_einsum_parse(node, &self.equation, NULL) != TN_OK) return false;
    const label_set kept = labels_of(&equation->result);
    factor product = operand(&self, node->inputs[0], &equation->operands[0]);
    for (uint32_t i = 1; i < node->input_count; i++) {
        label_set needed = kept;
        for (uint32_t later = i + 1; later < node->input_count; later++) {
            needed |= labels_of(&equation->operands[later]);
        }
        const factor next = operand(&self, node->inputs[i], &equation->operands[i]);
        product = multiplied(&self, product, next, needed);
    }
    product = summed(&self, &product, kept);
    tn_einsum_term order = {0};
    append(&self, &order, &equation->result, labels_of(&product.term));
    const tn_tensor* y = node->outputs[0];
    const tn_tensor* result = tn_reshape_as(builder, arranged(&self, &product, &order), y);
    out_outputs[0] = tn_cast(builder, result, y->dtype);
    return true;
}
