// The rows are built greedily, as in AETG: each value is the one that completes the most pairs.
#include "covering.h"

#include <string.h>

enum { WORDS = MAX_CHOICE_VALUES / 64 };

static void include(value_set* set, uint32_t value) {
    set->words[value / 64] |= UINT64_C(1) << value % 64;
}

static uint32_t count_shared(const value_set* a, const value_set* b) {
    uint32_t count = 0;
    for (int i = 0; i < WORDS; i++) {
        const uint64_t shared = a->words[i] & b->words[i];
        if (shared) count += (uint32_t)__builtin_popcountll(shared);
    }
    return count;
}

static value_set values_of(const covering* self, uint32_t first_choice, uint32_t end_choice) {
    value_set set = {0};
    for (uint32_t value = self->starts[first_choice]; value < self->starts[end_choice]; value++) {
        include(&set, value);
    }
    return set;
}

void covering_begin(covering* out_array, uint32_t choice_count, const uint8_t* sizes,
                    uint64_t salt) {
    out_array->choice_count = choice_count;
    out_array->random = salt;
    out_array->starts[0] = 0;
    for (uint32_t i = 0; i < choice_count; i++)
        out_array->starts[i + 1] = out_array->starts[i] + sizes[i];
    memset(out_array->seen, 0, out_array->starts[choice_count] * sizeof(value_set));
}

void covering_require(covering* self, coverage wanted, uint32_t lead) {
    const value_set all = values_of(self, 0, self->choice_count);
    for (uint32_t choice = 0; choice < self->choice_count; choice++) {
        const value_set own = values_of(self, choice, choice + 1);
        value_set partners = {0};
        if (wanted == COVER_LEAD_PAIRS) partners = values_of(self, lead, lead + 1);
        if (wanted == COVER_PAIRS || (wanted == COVER_LEAD_PAIRS && choice == lead)) partners = all;
        const bool needed = wanted >= COVER_VALUES || (wanted == COVER_LEAD && choice == lead);
        for (uint32_t value = self->starts[choice]; value < self->starts[choice + 1]; value++) {
            value_set* missing = &self->missing[value];
            for (int i = 0; i < WORDS; i++) missing->words[i] = partners.words[i] & ~own.words[i];
            if (needed) include(missing, value);
            for (int i = 0; i < WORDS; i++) missing->words[i] &= ~self->seen[value].words[i];
        }
    }
}

void covering_require_first(covering* self, uint32_t lead, uint32_t other) {
    const uint32_t first = self->starts[other];
    for (uint32_t value = self->starts[lead]; value < self->starts[lead + 1]; value++) {
        include(&self->missing[value], first);
        include(&self->missing[first], value);
    }
}

/// Eight random bits, from Knuth's linear congruential generator.
static uint32_t random_byte(covering* self) {
    self->random = self->random * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (uint32_t)(self->random >> 56);
}

/// The value of `choice` that completes the most pairs with `row`; or else that lacks the most.
static uint32_t best_value(covering* self, uint32_t choice, const value_set* row) {
    uint32_t best = self->starts[choice];
    uint32_t best_score = 0;
    for (uint32_t value = best; value < self->starts[choice + 1]; value++) {
        const value_set* missing = &self->missing[value];
        const uint32_t completed = count_shared(missing, row);
        const uint32_t lacking = count_shared(missing, missing);
        const uint32_t score = completed << 16 | lacking << 8 | random_byte(self);
        if (score < best_score) continue;
        best = value;
        best_score = score;
    }
    return best;
}

/// The choice with the value that lacks the most; `choice_count` if none lacks anything.
static uint32_t neediest_choice(const covering* self) {
    uint32_t neediest = self->choice_count;
    uint32_t most = 0;
    for (uint32_t choice = 0; choice < self->choice_count; choice++) {
        for (uint32_t value = self->starts[choice]; value < self->starts[choice + 1]; value++) {
            const uint32_t lacking = count_shared(&self->missing[value], &self->missing[value]);
            if (lacking <= most) continue;
            neediest = choice;
            most = lacking;
        }
    }
    return neediest;
}

bool covering_next(covering* self, uint8_t* out_row) {
    const uint32_t first = neediest_choice(self);
    if (first == self->choice_count) return false;
    value_set row = {0};
    for (uint32_t i = 0; i < self->choice_count; i++) {
        const uint32_t choice = (first + i) % self->choice_count;
        const uint32_t value = best_value(self, choice, &row);
        include(&row, value);
        out_row[choice] = (uint8_t)(value - self->starts[choice]);
    }
    for (uint32_t choice = 0; choice < self->choice_count; choice++) {
        const uint32_t value = self->starts[choice] + out_row[choice];
        for (int i = 0; i < WORDS; i++) {
            self->seen[value].words[i] |= row.words[i];
            self->missing[value].words[i] &= ~row.words[i];
        }
    }
    return true;
}
