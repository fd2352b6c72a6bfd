#include "compare.h"

#include <inttypes.h>
#include <string.h>
#include <tenon/kit/elements.h>

#include "guard.h"

/// Flips half the bits of an exponent or an integer.
enum { POISON_MASK = 0x55 };

void poison_output(const tn_tensor* expected, void* output) {
    const size_t bytes = tn_tensor_bytes(expected);
    size_t at = 0;
    for (uint64_t word = 0; at + sizeof word <= bytes; at += sizeof word) {
        memcpy(&word, (const uint8_t*)expected->data + at, sizeof word);
        word ^= POISON_MASK * UINT64_C(0x0101010101010101);
        memcpy((uint8_t*)output + at, &word, sizeof word);
    }
    for (; at < bytes; at++)
        ((uint8_t*)output)[at] = ((const uint8_t*)expected->data)[at] ^ POISON_MASK;
}

/// Whether an element holds its own poison, or the allocator's if the core staged the output.
static bool is_poison(const tn_tensor* expected, const void* actual, int64_t index) {
    const size_t size = tn_dtype_size(expected->dtype);
    const uint8_t* wanted = (const uint8_t*)expected->data + (size_t)index * size;
    const uint8_t* got = (const uint8_t*)actual + (size_t)index * size;
    bool own = true;
    bool staged = true;
    for (size_t i = 0; i < size; i++) {
        own &= got[i] == (wanted[i] ^ POISON_MASK);
        staged &= got[i] == POISON_BYTE;
    }
    return own || staged;
}

/// A bool's byte is read as it is, since only 0 and 1 are right.
static int64_t raw_integer(tn_dtype dtype, const void* data, int64_t index) {
    return tn_get_integer(dtype == TN_BOOL ? TN_U8 : dtype, data, (size_t)index);
}

typedef struct deviation {
    int64_t index;
    double error;
    double allowed;
    bool nonfinite;
} deviation;

static deviation measure(const tn_tensor* expected, const void* actual, int64_t index,
                         tolerance limit) {
    const tn_dtype dtype = expected->dtype;
    if (!tn_dtype_is_float(dtype)) {
        const int64_t wanted = raw_integer(dtype, expected->data, index);
        const int64_t got = raw_integer(dtype, actual, index);
        const uint64_t gap =
            got > wanted ? (uint64_t)got - (uint64_t)wanted : (uint64_t)wanted - (uint64_t)got;
        return (deviation){index, (double)gap, limit.absolute};
    }
    const double wanted = tn_get_real(expected, expected->data, (size_t)index);
    const double got = tn_get_real(expected, actual, (size_t)index);
    if (isfinite(wanted) && isfinite(got)) {
        return (deviation){index, fabs(got - wanted),
                           limit.relative * fmax(fabs(wanted), limit.scale) + limit.absolute};
    }
    const bool overflowed = fabs(wanted) >= limit.overflow && got == copysign(INFINITY, wanted);
    const bool same =
        got == wanted || (isnan(wanted) && (isnan(got) || limit.ignores_nan)) || overflowed;
    return (deviation){index, same ? 0 : INFINITY, 0, true};
}

typedef struct element_text {
    char text[TN_MAX_RANK * 22];
} element_text;

static const char* describe_position(const tn_tensor* tensor, int64_t index, element_text* out) {
    size_t used = 0;
    out->text[0] = '\0';
    for (uint32_t axis = 0; axis < tensor->rank; axis++) {
        const int64_t at =
            index / tn_dims_product(tensor, axis + 1, tensor->rank) % tensor->dims[axis];
        used += (size_t)snprintf(out->text + used, sizeof out->text - used, "%s%" PRId64,
                                 axis ? "," : "", at);
    }
    return out->text;
}

static const char* describe_element(tn_dtype dtype, const void* data, int64_t index,
                                    element_text* out) {
    if (dtype == TN_F64) {
        snprintf(out->text, sizeof out->text, "%.17g", ((const double*)data)[index]);
    } else if (dtype == TN_U64) {
        snprintf(out->text, sizeof out->text, "%" PRIu64, ((const uint64_t*)data)[index]);
    } else if (tn_dtype_is_float(dtype)) {
        snprintf(out->text, sizeof out->text, "%.9g", tn_get_float(dtype, data, (size_t)index));
    } else {
        snprintf(out->text, sizeof out->text, "%" PRId64, raw_integer(dtype, data, index));
    }
    return out->text;
}

typedef struct mismatches {
    int64_t count;
    int64_t poisoned;
    int64_t nonfinite;
    deviation worst;
} mismatches;

static diagnosis diagnose(const tn_tensor* expected, const mismatches* wrong) {
    if (wrong->poisoned == wrong->count) return UNWRITTEN_OUTPUT;
    if (wrong->nonfinite == wrong->count) return WRONG_NONFINITE;
    return tn_is_quantized(expected) && wrong->worst.error == 1 ? WRONG_ROUNDING : WRONG_VALUE;
}

static bool report(uint32_t index, const tn_tensor* expected, const void* actual,
                   const mismatches* wrong, case_result* result) {
    const diagnosis kind = diagnose(expected, wrong);
    const int64_t at = wrong->worst.index;
    tn_tensor_text type;
    element_text position;
    element_text got;
    element_text wanted;
    char allowed[48] = "";
    if (wrong->worst.allowed > 0)
        snprintf(allowed, sizeof allowed, " within %.3g", wrong->worst.allowed);
    return result_fail(
        result, kind,
        "output %u (%s): %" PRId64 " of %" PRId64
        " elements are %s; the worst, at [%s], is %s, and should be %s%s",
        index, tn_tensor_describe(expected, &type), wrong->count, tn_tensor_count(expected),
        kind == UNWRITTEN_OUTPUT ? "still poison, or made from memory that nothing wrote" : "wrong",
        describe_position(expected, at, &position),
        describe_element(expected->dtype, actual, at, &got),
        describe_element(expected->dtype, expected->data, at, &wanted), allowed);
}

/// Passes over the elements of an f32 output that are plainly right, which nearly all are.
static int64_t skip_close(const tn_tensor* expected, const void* actual, int64_t index,
                          int64_t count, tolerance limit) {
    for (; expected->dtype == TN_F32 && index < count; index++) {
        const double wanted = ((const float*)expected->data)[index];
        const double size = fabs(wanted) > limit.scale ? fabs(wanted) : limit.scale;
        const double error = fabs(((const float*)actual)[index] - wanted);
        if (!(error <= limit.relative * size && error < INFINITY)) break;
    }
    return index;
}

bool compare_output(uint32_t index, const tn_tensor* expected, const void* actual, tolerance limit,
                    case_result* result) {
    const int64_t count = tn_tensor_count(expected);
    if (count == 0 || memcmp(expected->data, actual, tn_tensor_bytes(expected)) == 0) return true;
    mismatches wrong = {0};
    for (int64_t i = 0; (i = skip_close(expected, actual, i, count, limit)) < count; i++) {
        const deviation found = measure(expected, actual, i, limit);
        if (found.error <= found.allowed) continue;
        wrong.count++;
        wrong.poisoned += is_poison(expected, actual, i);
        wrong.nonfinite += found.nonfinite;
        if (found.error - found.allowed > wrong.worst.error - wrong.worst.allowed)
            wrong.worst = found;
    }
    if (wrong.count) return report(index, expected, actual, &wrong, result);
    result->inexact |= tn_is_quantized(expected);
    return true;
}
