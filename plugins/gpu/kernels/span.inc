// Float reductions over one chunk of a span, which is GLOBAL_Y. In columns, GLOBAL_X is a vector of
// them and GLOBAL_Z the outer index. A row belongs to one work-item or, IN_TEAMS, to a group.
#include "lanes.inc"
#include "numbers.inc"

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
#define COLUMN (IN_ROWS ? 0 : GLOBAL_X * LANES)

// The places along the middle axis that this work-item visits.
#define FIRST_PLACE (GLOBAL_Y * parameters.chunk + TEAM_MEMBER * LANES)
#define END_PLACE min((GLOBAL_Y + 1) * parameters.chunk, parameters.size)
#define PLACE_STEP (IN_ROWS ? TEAM_SIZE * LANES : 1)

// Combines a value of each of the team's members, and gives all of them the result.
FUNCTION float across_team(CONTEXT int operation, float value) {
#if IN_TEAMS && HAS_SUBGROUPS
    if (operation == OPERATION_ADD) {
        value = subgroup_sum(value);
    } else {
        // A subgroup's maximum drops NaN, but its sum does not.
        const float poison = subgroup_sum(is_nan(value) ? value : 0.0f);
        const float largest = subgroup_max(value);
        value = is_nan(poison) ? poison : largest;
    }
    if (subgroup_elect()) shared_memory[SUBGROUP_ID] = value;
    group_barrier();
    value = shared_memory[0];
    for (int i = 1; i < SUBGROUP_COUNT; i++) {
        value = combine_floats(operation, value, shared_memory[i]);
    }
    group_barrier();
#elif IN_TEAMS
    // Two rounds in which few members work cost less than a barrier for each halving.
    shared_memory[LOCAL_X] = value;
    group_barrier();
    if (LOCAL_X < 8) {
        for (int i = LOCAL_X + 8; i < TEAM_SIZE; i += 8) {
            value = combine_floats(operation, value, shared_memory[i]);
        }
        shared_memory[LOCAL_X] = value;
    }
    group_barrier();
    value = shared_memory[0];
    UNROLL for (int i = 1; i < 8; i++) value = combine_floats(operation, value, shared_memory[i]);
    group_barrier();
#endif
    return value;
}

FUNCTION vec combine_vectors(int operation, vec a, vec b) {
    if (operation == OPERATION_ADD) return a + b;
    return operation == OPERATION_MUL ? a * b : larger_of(a, b);
}

// `x * sign` at a place along the middle axis.
FUNCTION vec load_place(CONTEXT int place) {
    const int row = OUTER * parameters.size + place;
    const int index = IN_ROWS ? row : row * parameters.inner + COLUMN;
    return load_lanes(PASS IN0, SPAN_TYPE, SPAN_ALIGNED != 0, index, parameters.count) *
           parameters.sign;
}

// This work-item's part of an f32 array [outer, inner] at `start`.
FUNCTION vec load_statistic(CONTEXT int slot, int start) {
    if (IN_ROWS) return splat(load_f32(slot, start + OUTER));
    const int index = start + OUTER * parameters.inner + COLUMN;
    return load_floats(slot, TYPE_F32, index, parameters.inner - COLUMN);
}

// The operation is ADD, MAX or, without teams, MUL. In rows, every lane has the result.
FUNCTION vec fold_chunk(CONTEXT int operation, int term, vec centre) {
    const float minus_infinity = bits_float(int(0xff800000u));
    const float identity = operation == OPERATION_MAX   ? minus_infinity
                           : operation == OPERATION_MUL ? 1.0f
                                                        : 0.0f;
    const int end = END_PLACE;
    vec result = splat(identity);
    for (int place = FIRST_PLACE; place < end; place += PLACE_STEP) {
        vec x = load_place(PASS place);
        if (term == TERM_SQUARE) x = (x - centre) * (x - centre);
        if (term == TERM_EXP) x = math_exp((x - centre) * parameters.beta);
        if (IN_ROWS && SPAN_ALIGNED == 0) x = keep_lanes(x, 0, end - place, identity);
        result = combine_vectors(operation, result, x);
    }
    if (!IN_ROWS) return result;
    float lanes[LANES];
    UNROLL for (int i = 0; i < LANES; i++) lanes[i] = lane(result, i);
    // As a tree, whose steps do not wait for each other.
    UNROLL for (int i = LANES - 1; i > 0; i--) {
        lanes[i & (i - 1)] = combine_floats(operation, lanes[i & (i - 1)], lanes[i]);
    }
    return splat(across_team(PASS operation, lanes[0]));
}
