/// Polynomials with integer coefficients, in a normal form. It is what lets a reshape's -1 come out
/// as a plain number, and (past + length) - past as the length.
#ifndef TENON_CORE_SIZES_POLYNOMIAL_H
#define TENON_CORE_SIZES_POLYNOMIAL_H

#include <stdbool.h>
#include <stdint.h>

enum { TN_MOST_TERMS = 8, TN_MOST_FACTORS = 6 };

typedef struct tn_term {
    int64_t coefficient;               ///< Not 0.
    int32_t factors[TN_MOST_FACTORS];  ///< Handles, the latest first, then zeros.
} tn_term;

typedef struct tn_polynomial {
    uint64_t count;
    tn_term terms[TN_MOST_TERMS];  ///< In lexicographic order, so that any constant is the last.
} tn_polynomial;

static inline tn_polynomial tn_polynomial_of(int64_t coefficient, int32_t factor) {
    return (tn_polynomial){coefficient != 0, {{coefficient, {factor}}}};
}

static inline bool tn_polynomial_is_number(const tn_polynomial* p) {
    return p->count == 0 || p->terms[0].factors[0] == 0;
}

/// Adds `a` times `b` to `sum`. False, with `sum` spoilt, if the result does not fit.
bool tn_polynomial_multiply_add(tn_polynomial* sum, const tn_polynomial* a, const tn_polynomial* b);

/// Whether `divisor`, which is not 0, divides `dividend` whatever the factors stand for.
bool tn_polynomial_divide(const tn_polynomial* dividend, const tn_polynomial* divisor,
                          tn_polynomial* out_quotient);

#endif
