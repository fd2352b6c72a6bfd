#include "graph/sizes/polynomial.h"

#include <string.h>

/// Handles are negative and grow, so as unsigned numbers they come after the zeros that pad them.
static int compare_factors(const tn_term* a, const tn_term* b) {
    for (int i = 0; i < TN_MOST_FACTORS; i++) {
        if (a->factors[i] == b->factors[i]) continue;
        return (uint32_t)a->factors[i] > (uint32_t)b->factors[i] ? -1 : 1;
    }
    return 0;
}

static bool add_term(tn_polynomial* sum, const tn_term* term) {
    uint64_t at = 0;
    while (at < sum->count && compare_factors(&sum->terms[at], term) < 0) at++;
    tn_term* place = sum->terms + at;
    if (at < sum->count && compare_factors(place, term) == 0) {
        if (__builtin_add_overflow(place->coefficient, term->coefficient, &place->coefficient)) {
            return false;
        }
        if (!place->coefficient) memmove(place, place + 1, (--sum->count - at) * sizeof *place);
        return true;
    }
    if (sum->count == TN_MOST_TERMS) return false;
    memmove(place + 1, place, (sum->count++ - at) * sizeof *place);
    *place = *term;
    return true;
}

static int32_t factor_at(const tn_term* term, int index) {
    return index < TN_MOST_FACTORS ? term->factors[index] : 0;
}

static bool multiply_terms(const tn_term* a, const tn_term* b, tn_term* out_product) {
    int i = 0;
    int k = 0;
    for (int at = 0; at < TN_MOST_FACTORS; at++) {
        const bool from_a = (uint32_t)factor_at(a, i) > (uint32_t)factor_at(b, k);
        out_product->factors[at] = from_a ? factor_at(a, i++) : factor_at(b, k++);
    }
    return !factor_at(a, i) && !factor_at(b, k) &&
           !__builtin_mul_overflow(a->coefficient, b->coefficient, &out_product->coefficient);
}

bool tn_polynomial_multiply_add(tn_polynomial* sum, const tn_polynomial* a,
                                const tn_polynomial* b) {
    for (uint64_t i = 0; i < a->count; i++) {
        for (uint64_t k = 0; k < b->count; k++) {
            tn_term product;
            if (!multiply_terms(&a->terms[i], &b->terms[k], &product) || !add_term(sum, &product)) {
                return false;
            }
        }
    }
    return true;
}

static bool divide_terms(const tn_term* a, const tn_term* b, tn_term* out_quotient) {
    if (a->coefficient == INT64_MIN || a->coefficient % b->coefficient) return false;
    *out_quotient = (tn_term){a->coefficient / b->coefficient};
    int taken = 0;
    for (int i = 0; i < TN_MOST_FACTORS && a->factors[i]; i++) {
        if (a->factors[i] == factor_at(b, taken)) {
            taken++;
        } else {
            out_quotient->factors[i - taken] = a->factors[i];
        }
    }
    return !factor_at(b, taken);
}

bool tn_polynomial_divide(const tn_polynomial* dividend, const tn_polynomial* divisor,
                          tn_polynomial* out_quotient) {
    tn_polynomial rest = *dividend;
    *out_quotient = tn_polynomial_of(0, 0);
    // Each turn adds a smaller term to the quotient, which has room for only a few.
    while (rest.count) {
        tn_polynomial step = {1};
        if (!divide_terms(&rest.terms[0], &divisor->terms[0], &step.terms[0]) ||
            !add_term(out_quotient, &step.terms[0])) {
            return false;
        }
        step.terms[0].coefficient = -step.terms[0].coefficient;
        if (!tn_polynomial_multiply_add(&rest, &step, divisor)) return false;
    }
    return true;
}
