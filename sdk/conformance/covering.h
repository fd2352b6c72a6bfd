/// Covering arrays: few rows of choices, among which every wanted pair of values occurs.
#ifndef TENON_CONFORMANCE_COVERING_H
#define TENON_CONFORMANCE_COVERING_H

#include <stdbool.h>
#include <stdint.h>

enum { MAX_CHOICES = 48, MAX_CHOICE_VALUES = 192 };

/// What the rows must hold. A series of cases may have one leading choice, which is its subject.
typedef enum coverage {
    COVER_NOTHING,
    COVER_LEAD,        ///< Each value of the leading choice.
    COVER_VALUES,      ///< Each value of each choice.
    COVER_LEAD_PAIRS,  ///< Each value of the leading choice with each value of each other one.
    COVER_PAIRS,       ///< Each two values of each two choices.
} coverage;

typedef struct value_set {
    uint64_t words[MAX_CHOICE_VALUES / 64];
} value_set;

/// The values of all choices are numbered in one run. A value's own bit stands for it alone.
typedef struct covering {
    uint32_t choice_count;
    uint32_t starts[MAX_CHOICES + 1];
    uint64_t random;
    value_set seen[MAX_CHOICE_VALUES];  ///< For each value, those that have shared a row with it.
    value_set missing[MAX_CHOICE_VALUES];  ///< Those that still have to.
} covering;

/// Starts an array for choices that have `sizes` values each. `salt` picks one of the many arrays.
void covering_begin(covering* out_array, uint32_t choice_count, const uint8_t* sizes,
                    uint64_t salt);

/// Asks for more than the rows so far hold. `lead` is the leading choice, where `wanted` has one.
void covering_require(covering* self, coverage wanted, uint32_t lead);

/// Also asks for each value of `lead` to meet the first value of `other`.
void covering_require_first(covering* self, uint32_t lead, uint32_t other);

/// Gives a value for each choice; false once nothing is missing.
bool covering_next(covering* self, uint8_t* out_row);

#endif
