/// What the builder makes of a source's mistakes, and of many states.
#include "fixture.h"

enum { NO_MULTIPLIERS, NO_NAME, SAME_NAME, NO_STATE, OTHER_SHAPE };

static void mistaken(tn_builder* b, const fixture* f) {
    const tn_tensor* x = b->input(b, 0);
    const tn_tensor* zero = tn_build_scalar(b, TN_I32, 0);
    const tn_tensor* held = b->state(b, "held", zero);
    tn_node rescale = tn_node_of(TN_OP_RESCALE, NULL, 1, &held);
    rescale.multiplier_count = 1;
    switch (f->seed) {
        case NO_MULTIPLIERS: tn_build_node(b, &rescale, NULL); break;
        case NO_NAME: b->state(b, NULL, zero); break;
        case SAME_NAME: b->state(b, "held", zero); break;
        case NO_STATE: b->update_state(b, x, x); break;
        default: b->update_state(b, held, x);
    }
    b->output(b, 0, x);
}

static void a_mistake_of_the_source_is_named(void** state) {
    (void)state;
    static const char* const messages[] = {
        [NO_MULTIPLIERS] = "the multipliers are missing",
        [NO_NAME] = "a state needs a name",
        [SAME_NAME] = "\"held\" is declared twice",
        [NO_STATE] = "no state",
        [OTHER_SHAPE] = "holds scalar i32, and is updated with 2 f32",
    };
    for (size_t i = 0; i < TN_COUNT(messages); i++) {
        fixture f = {.build = mistaken, .inputs = {F32(2)}, .seed = i};
        assert_int_equal(fixture_open(&f), TN_INVALID);
        assert_mentions(f.why.text, messages[i]);
        fixture_close(&f);
    }
}

enum { STATES = 100 };

/// State i starts as i, and doubles in each run. An input of two elements declares them backwards.
static void doubling(tn_builder* b, const fixture* f) {
    (void)f;
    const tn_tensor* states[STATES];
    for (int declared = 0; declared < STATES; declared++) {
        const int i = b->input(b, 0)->dims[0] == 2 ? STATES - 1 - declared : declared;
        char name[16];
        snprintf(name, sizeof name, "%d", i);
        states[i] =
            b->state(b, name, tn_build_constant(b, TN_F32, 1, (int64_t[]){1}, &(float){(float)i}));
        b->update_state(b, states[i], tn_build_binary(b, TN_BINARY_ADD, states[i], states[i]));
    }
    b->output(b, 0, tn_build_concat(b, STATES, states, 0));
}

static void states_are_found_by_name_in_any_order(void** state) {
    (void)state;
    fixture f = {.build = doubling, .inputs = {F32(-1)}};
    assert_ok(&f, fixture_open(&f));
    for (int run = 0; run < 3; run++) {
        f.inputs[0] = F32(1 + run % 2);
        const float* y = fixture_compute(&f, (float[2]){0});
        for (int i = 0; i < STATES; i++) assert_true(y[i] == (float)(i << run));
    }
    fixture_close(&f);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_mistake_of_the_source_is_named),
        cmocka_unit_test(states_are_found_by_name_in_any_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
