// Float reductions over one chunk of a span, which is GLOBAL_Y. In columns, GLOBAL_X is a vector of
// them and GLOBAL_Z the outer index. A row belongs to one work-item or, IN_TEAMS, to a group.
// With IN_COLUMN_TEAMS, a group shares a few vectors of columns.
#include "lanes.inc"
#include "numbers.inc"
#include "norm_factors.inc"

#define IN_ROWS (IN_TEAMS != 0 || SPAN_IN_ROWS != 0)
#if IN_TEAMS
#define OUTER GROUP_X
#define TEAM_SIZE LOCAL_SIZE_X
#define TEAM_MEMBER LOCAL_X
#else
#define OUTER (IN_ROWS ? GLOBAL_X : GLOBAL_Z)
#define TEAM_SIZE 1
#define TEAM_MEMBER 0
#endif
#ifdef IN_COLUMN_TEAMS
#define OWN_COLUMN ((GROUP_X * COLUMN_VECTORS + LOCAL_X % COLUMN_VECTORS) * LANES)
#define COLUMN (OWN_COLUMN < parameters.inner ? OWN_COLUMN : 0)
#define FIRST_OFFSET (LOCAL_X / COLUMN_VECTORS)
#define PLACE_STEP COLUMN_TEAM
#define HAS_RESULT (FIRST_OFFSET == 0 && OWN_COLUMN < parameters.inner)
#else
#define COLUMN (IN_ROWS ? 0 : GLOBAL_X * LANES)
#define FIRST_OFFSET (TEAM_MEMBER * LANES)
#define PLACE_STEP (IN_ROWS ? TEAM_SIZE * LANES : 1)
#define HAS_RESULT (TEAM_MEMBER == 0)
#endif

// The places along the middle axis that this work-item visits.
#define FIRST_PLACE (GLOBAL_Y * parameters.chunk + FIRST_OFFSET)
#define END_PLACE min((GLOBAL_Y + 1) * parameters.chunk, parameters.size)

// Combines a value of each of the team's members, and gives all of them the result. It uses shared
// memory from `start` on, which is not free again before a barrier.
FUNCTION float meet_team(CONTEXT int operation, float value, int start) {
#if IN_TEAMS && HAS_SUBGROUPS
    if (operation == OPERATION_ADD) {
        value = subgroup_sum(value);
    } else {
        // A subgroup's maximum drops NaN, but its sum does not.
        const float poison = subgroup_sum(is_nan(value) ? value : 0.0f);
        const float largest = subgroup_max(value);
        value = is_nan(poison) ? poison : largest;
    }
    if (SUBGROUP_COUNT == 1) return value;
    if (subgroup_elect()) shared_memory[start + SUBGROUP_ID] = value;
    group_barrier();
    value = shared_memory[start];
    for (int i = 1; i < SUBGROUP_COUNT; i++) {
        value = combine_floats(operation, value, shared_memory[start + i]);
    }
#elif IN_TEAMS
    // Two rounds in which few members work cost less than a barrier for each halving.
    shared_memory[start + LOCAL_X] = value;
    group_barrier();
    if (LOCAL_X < 8) {
        for (int i = LOCAL_X + 8; i < TEAM_SIZE; i += 8) {
            value = combine_floats(operation, value, shared_memory[start + i]);
        }
        shared_memory[start + LOCAL_X] = value;
    }
    group_barrier();
    value = shared_memory[start];
    UNROLL for (int i = 1; i < 8; i++) {
        value = combine_floats(operation, value, shared_memory[start + i]);
    }
#endif
    return value;
}

FUNCTION float across_team(CONTEXT int operation, float value) {
    value = meet_team(PASS operation, value, 0);
#if IN_TEAMS
    group_barrier();
#endif
    return value;
}

// As a tree, whose steps do not wait for each other.
FUNCTION float across_lanes(int operation, vec values) {
    float lanes[LANES];
    UNROLL for (int i = 0; i < LANES; i++) lanes[i] = lane(values, i);
    UNROLL for (int i = LANES - 1; i > 0; i--) {
        lanes[i & (i - 1)] = combine_floats(operation, lanes[i & (i - 1)], lanes[i]);
    }
    return lanes[0];
}

FUNCTION vec combine_vectors(int operation, vec a, vec b) {
    if (operation == OPERATION_ADD) return a + b;
    return operation == OPERATION_MUL ? a * b : larger_of(a, b);
}

// As `across_team`, for a vector of columns.
FUNCTION vec across_column_team(CONTEXT int operation, vec values) {
#ifdef IN_COLUMN_TEAMS
    const int own = LOCAL_X % COLUMN_VECTORS;
    shared_memory[LOCAL_X] = values;
    group_barrier();
    values = shared_memory[own];
    UNROLL for (int i = 1; i < COLUMN_TEAM; i++) {
        values = combine_vectors(operation, values, shared_memory[own + i * COLUMN_VECTORS]);
    }
    group_barrier();
#endif
    return values;
}

// `x * sign` at a place along the middle axis.
FUNCTION vec load_place(CONTEXT int place) {
    const int row = OUTER * parameters.size + place;
    const int index = IN_ROWS ? row : row * parameters.inner + COLUMN;
    return load_lanes(PASS IN0, SPAN_TYPE, SPAN_ALIGNED != 0, index, parameters.count) *
           parameters.sign;
}

// The same, but in rows every lane has the element at that place.
FUNCTION vec load_sample(CONTEXT int place) {
    if (!IN_ROWS) return load_place(PASS place);
    return splat(load_float(IN0, SPAN_TYPE, OUTER * parameters.size + place) * parameters.sign);
}

// The median of three elements, which one outlier does not move.
FUNCTION vec find_pivot(CONTEXT vec none) {
    if (SPAN_PIVOTS == 0) return none;
    const vec first = load_sample(PASS 0);
    const vec middle = load_sample(PASS parameters.size / 2);
    return max(min(first, middle), min(max(first, middle), load_sample(PASS parameters.size - 1)));
}

// The pivot and the centre are two floats, because their sum would round.
FUNCTION vec deviation(vec x, vec pivot, vec centre) {
    EXACT vec d = (x - pivot) - centre;
    return d;
}

// This work-item's part of an f32 array [outer, inner] at `start`.
FUNCTION vec load_statistic(CONTEXT int slot, int start) {
    if (IN_ROWS) return splat(load_f32(slot, start + OUTER));
    const int index = start + OUTER * parameters.inner + COLUMN;
    return load_floats(slot, TYPE_F32, index, parameters.inner - COLUMN);
}

// Combines the chunk's terms, up to the place `end`; those of means are first multiplied by `unit`.
// The operation is ADD, MAX or, without teams, MUL. In rows, every lane has the result.
FUNCTION vec fold_terms(CONTEXT int operation, int term, vec pivot, vec centre, vec unit, int end) {
    const float minus_infinity = bits_float(int(0xff800000u));
    const float identity = operation == OPERATION_MAX   ? minus_infinity
                           : operation == OPERATION_MUL ? 1.0f
                                                        : 0.0f;
    vec result = splat(identity);
    for (int place = FIRST_PLACE; place < end; place += PLACE_STEP) {
        vec x = load_place(PASS place);
        if (term == TERM_EXP) x = math_exp((x - centre) * parameters.beta);
        if (term == TERM_MEAN || term == TERM_RMS) x = deviation(x, pivot, centre) * unit;
        if (term == TERM_RMS) x *= x;
        if (SPAN_WEIGHS != 0) {
            const int before_last = parameters.size - 1 - place;
            x *= keep_lanes(splat(1.0f), 0, IN_ROWS ? before_last : min(before_last, 1) * LANES,
                            parameters.last_weight);
        }
        if (IN_ROWS && SPAN_ALIGNED == 0) x = keep_lanes(x, 0, end - place, identity);
        result = combine_vectors(operation, result, x);
    }
    if (!IN_ROWS) return across_column_team(PASS operation, result);
    return splat(across_team(PASS operation, across_lanes(operation, result)));
}

FUNCTION vec fold_chunk(CONTEXT int operation, int term, vec centre) {
    return fold_terms(PASS operation, term, splat(0.0f), centre, splat(1.0f), END_PLACE);
}

// The number of the chunk's terms, with their weights.
FUNCTION float chunk_weight(CONTEXT int end) {
    const float last = SPAN_WEIGHS != 0 && end == parameters.size ? parameters.last_weight : 1.0f;
    return float(end - 1 - GLOBAL_Y * parameters.chunk) + last;
}

// The mean of the terms. Unless `wanted`, it is 0 and costs next to nothing, though a team still
// meets at its barriers.
FUNCTION vec average_terms(CONTEXT int term, vec pivot, vec centre, vec unit, bool wanted) {
    const int end = END_PLACE;
    return fold_terms(PASS OPERATION_ADD, term, pivot, centre, unit, wanted ? end : 0) /
           chunk_weight(PASS end);
}

FUNCTION vec chunk_mean(CONTEXT vec pivot) {
    // A power of two that is at least twice the count, and so keeps the sum from overflowing.
    const float count = max(chunk_weight(PASS END_PLACE), 1.0f);
    const float shrinkage = bits_float(float_bits(4.0f * count) & 0x7f800000);
    const vec unit = splat(1.0f / shrinkage);
    const vec zero = splat(0.0f);
    EXACT vec scaled = average_terms(PASS TERM_MEAN, pivot, zero, unit, true);
    const vec rough = kept_in_range(scaled * shrinkage, scaled);
    if (SPAN_PIVOTS != 0) return rough;
    // Data that look flat are often centred with their mean and magnified, so its last bit counts.
    const vec gap = load_sample(PASS GLOBAL_Y * parameters.chunk) - rough;
    const vec again = pick(is_less(256.0f * magnitude(gap), magnitude(rough)), splat(1.0f), zero);
    const vec rest = average_terms(PASS TERM_MEAN, pivot, rough, splat(1.0f), any_lane(again));
    return rough + pick(is_less(magnitude(rest), again * magnitude(rough)), rest, zero);
}

// Squares that are beyond f32 are taken again, of scaled terms. The root is within it.
FUNCTION vec chunk_rms(CONTEXT vec pivot, vec centre) {
    const vec one = splat(1.0f);
    const vec rough = average_terms(PASS TERM_RMS, pivot, centre, one, true);
    const vec unit = unit_for_squares(rough);
    const bool again = any_lane(pick(is_equal(unit, one), splat(0.0f), one));
    const vec scaled = average_terms(PASS TERM_RMS, pivot, centre, unit, again);
    return again ? kept_in_range(sqrt(scaled) / unit, scaled) : sqrt(rough);
}
