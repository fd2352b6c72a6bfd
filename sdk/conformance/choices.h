/// How a family draws a case: at random, or by named choices.
///
/// C leaves open in which order it evaluates arguments and initialisers. So an expression holds at
/// most one call that draws or adds a tensor. A named choice draws nothing, and may stand anywhere.
#ifndef TENON_CONFORMANCE_CHOICES_H
#define TENON_CONFORMANCE_CHOICES_H

#include "case.h"

typedef struct interval {
    double low;
    double high;
} interval;

// Random numbers. Bounds are inclusive.

uint64_t draw_bits(draft* d);
int32_t draw(draft* d, int64_t low, int64_t high);
double draw_real(draft* d, interval range);
bool one_in(draft* d, int32_t chances);
#define AMONG(index, ...) ((const int32_t[]){__VA_ARGS__})[index]
#define COUNT_OF(...) TN_COUNT(((int32_t[]){__VA_ARGS__}))
#define PICK(d, ...) AMONG(draw((d), 0, COUNT_OF(__VA_ARGS__) - 1), __VA_ARGS__)
/// A random number that depends only on the case and `name`.
int32_t draw_named(const draft* d, const char* name, int64_t low, int64_t high);
void draw_permutation(draft* d, uint32_t count, int32_t* out_order);

// Named choices. In a series, they follow a row of a covering array over all the choices that the
// family makes, so it must make the same ones in each case of a type. Elsewhere they are random.

/// From 0 to `count` - 1.
uint32_t choose(draft* d, const char* name, uint32_t count);
#define CHOOSE(d, name, ...) AMONG(choose((d), (name), COUNT_OF(__VA_ARGS__)), __VA_ARGS__)
/// Outside a series, true once in `chances`.
bool maybe(draft* d, const char* name, int32_t chances);
/// Outside a series, the case's number modulo `count`.
uint32_t in_turn(draft* d, const char* name, uint32_t count);
/// Outside a series, whether the case's number is `phase` modulo `period`.
bool every(draft* d, const char* name, uint32_t period, uint32_t phase);
/// A series has `low`, `high` and a number between them.
int32_t choose_between(draft* d, const char* name, int64_t low, int64_t high);
/// The name of a choice that is made for each axis.
const char* along(draft* d, const char* name, uint32_t axis);

/// Which of `count` kinds of values a case of the series VALUES has; -1 in any other case.
int32_t choose_values(draft* d, uint32_t count);

// Dimensions. Each case of the series SIZES makes one long: past `most`, which is a power of two,
// or a power of two up to it, or a number between them.

/// For the size of an axis. It is cut short while another dimension is long.
int64_t lengthen(draft* d, const char* name, int64_t usual, int64_t most);
/// For an attribute, or a size whose cost grows faster than itself. It is `usual` unless it is
/// long.
int32_t widen(draft* d, const char* name, int32_t usual, int32_t most);
/// How many elements the largest tensor of a case in bulk must exceed; 0 in any other case.
int64_t bulk_elements(draft* d);

enum { MAX_DIMENSIONS = 16 };

/// The choices and dimensions of a family in one type and series, in the order of their keys.
typedef struct choice_list {
    uint32_t count;
    uint64_t keys[MAX_CHOICES];
    uint8_t sizes[MAX_CHOICES];
    const char* names[MAX_CHOICES];  ///< Of those that this case has made.
    uint32_t strays;                 ///< Choices that it has made, and that are not listed.
    uint32_t dimension_count;
    struct dimension {
        uint64_t key;
        int64_t most;
        bool is_attribute;
        int64_t length;  ///< In this case: its own if it is the long one, and otherwise 0.
        int64_t limit;
    } dimensions[MAX_DIMENSIONS];
    bool takes_bulk;
} choice_list;

/// The choice that leads SIZES and VALUES; and that of a long dimension's length, longest first.
#define SUBJECT_CHOICE "subject"
#define LENGTH_CHOICE "length"

/// The index of a choice; `count` if there is none.
uint32_t choice_list_find(const choice_list* list, const char* name);

/// In a case of SIZES, makes the choices of the long dimension and its length.
void choose_long_dimension(draft* d);

#endif
