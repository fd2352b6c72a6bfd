/// The GPU tuner, on a simulated device, where it is known what is fastest and what is wrong.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "simulated_gpu.h"

#define HEADER "tenon-tuning 1\n"
#define ON_DEVICE "sim \"Sim \\\"GPU\\\" #1\" "
#define JOB "product/f32/32x64,c32x64/32x64"

static void assert_has(const tn_message* message, const char* part) {
    if (!strstr(message->text, part)) fail_msg("\"%s\" is not in \"%s\"", part, message->text);
}

static void assert_local(const simulation* s, uint32_t x, uint32_t y) {
    assert_memory_equal(s->local, ((const uint32_t[]){x, y, 1}), sizeof s->local);
}

static void assert_default(const simulation* s) {
    assert_int_equal(s->tile, 1);
    assert_local(s, 64, 1);
}

static simulation with_winners(void) {
    return (simulation){.tile_cost = {[2] = 0.9, [3] = 0.6, [4] = 0.8, [6] = 0.4},
                        .special_local = {8, 8, 1},
                        .special_cost = 0.7};
}

static void the_fastest_wins_and_is_used_again_without_measuring(void** state) {
    (void)state;
    const simulation first = simulate(with_winners(), TN_TUNING_RAPID);
    assert_int_equal(first.tile, 3);
    assert_local(&first, 8, 8);
    assert_has(&first.saved, ON_DEVICE JOB " measured algorithm=direct tile=3 level=rapid\n");
    assert_has(&first.saved, " measured lws=8,8,1 level=rapid\n");
    for (tn_tuning_level level = TN_TUNING_OFF; level <= TN_TUNING_RAPID; level++) {
        const simulation second = simulate((simulation){.user_data = first.saved.text}, level);
        assert_int_equal(second.tile, 3);
        assert_local(&second, 8, 8);
        assert_int_equal(second.samples, 0);
        assert_string_equal(second.saved.text, first.saved.text);
    }
}

static void each_level_goes_further_than_the_one_below(void** state) {
    (void)state;
    simulation device = with_winners();
    // Only the exhaustive level tries this size.
    memcpy(device.special_local, (const uint32_t[]){2, 4, 1}, sizeof device.special_local);
    const simulation rapid = simulate(device, TN_TUNING_RAPID);
    device.user_data = rapid.saved.text;
    const simulation normal = simulate(device, TN_TUNING_NORMAL);
    assert_int_equal(normal.tile, 6);
    assert_local(&normal, 64, 1);
    device.user_data = normal.saved.text;
    assert_int_equal(simulate(device, TN_TUNING_RAPID).samples, 0);
    const simulation exhaustive = simulate(device, TN_TUNING_EXHAUSTIVE);
    assert_int_equal(exhaustive.tile, 6);
    assert_local(&exhaustive, 2, 4);
}

static void exhaustive_finds_a_tile_that_wins_only_with_its_own_local_size(void** state) {
    (void)state;
    const simulation device = {
        .tile_cost[5] = 1.1, .special_local = {8, 8, 1}, .special_tile = 5, .special_cost = 0.5};
    assert_int_equal(simulate(device, TN_TUNING_NORMAL).tile, 1);
    assert_int_equal(simulate(device, TN_TUNING_EXHAUSTIVE).tile, 5);
}

static void every_band_of_a_long_recipe_gets_the_size_that_was_found(void** state) {
    (void)state;
    simulation device = with_winners();
    device.extra_launches = 40;
    const simulation result = simulate(device, TN_TUNING_RAPID);
    assert_local(&result, 8, 8);
}

static void neither_a_trifle_nor_drift_replaces_the_default(void** state) {
    (void)state;
    const simulation trifle = simulate((simulation){.tile_cost[2] = 0.99}, TN_TUNING_NORMAL);
    assert_default(&trifle);
    // Whatever is timed later looks faster here.
    const simulation warming = simulate((simulation){.speed_up = 0.04}, TN_TUNING_RAPID);
    assert_default(&warming);
}

static void noise_seldom_replaces_the_default_or_hides_a_winner(void** state) {
    (void)state;
    int replaced = 0;
    int found = 0;
    for (uint32_t seed = 1; seed <= 100; seed++) {
        simulation device = {.noise = 0.5, .seed = seed};
        replaced += simulate(device, TN_TUNING_RAPID).tile != 1;
        device.tile_cost[3] = 0.7;
        found += simulate(device, TN_TUNING_RAPID).tile == 3;
    }
    // An equal wins one duel in 270, and a run has three. Timing each once would replace 75.
    assert_in_range(replaced, 0, 5);
    assert_in_range(found, 95, 100);
}

static void a_wrong_candidate_is_rejected_however_fast(void** state) {
    (void)state;
    for (fault kind = ONE_ELEMENT_OFF; kind <= ONE_ELEMENT_UNWRITTEN; kind++) {
        simulation device = with_winners();
        device.tile_fault[3] = device.special_fault = kind;
        const simulation result = simulate(device, TN_TUNING_RAPID);
        assert_int_equal(result.tile, 4);
        assert_local(&result, 64, 1);
        assert_has(&result.notices, "rejects algorithm=direct tile=3 for " JOB);
        assert_has(&result.notices, "rejects lws=8,8,1 for gemm/64x32x1/");
    }
}

static void other_rounding_is_right_and_a_failed_build_is_passed_over(void** state) {
    (void)state;
    simulation device = with_winners();
    device.tile_fault[3] = device.special_fault = DOES_NOT_COMPILE;
    device.tile_fault[4] = ROUNDS_OTHERWISE;
    const simulation result = simulate(device, TN_TUNING_RAPID);
    assert_int_equal(result.tile, 4);
    assert_string_equal(result.notices.text, "");
}

static void a_stopped_search_keeps_its_best_and_goes_on_from_there(void** state) {
    (void)state;
    simulation device = with_winners();
    device.measurements_left = 4;
    const simulation stopped = simulate(device, TN_TUNING_NORMAL);
    assert_int_equal(stopped.tile, 3);
    assert_string_equal(stopped.saved.text, HEADER ON_DEVICE JOB
                        " measured algorithm=direct tile=3 level=normal tried=3\n");
    device = with_winners();
    device.user_data = stopped.saved.text;
    const simulation resumed = simulate(device, TN_TUNING_NORMAL);
    assert_int_equal(resumed.tile, 6);
    assert_int_equal(resumed.tile_samples[2], 0);
    assert_null(strstr(resumed.saved.text, "tried"));

    device.measurements_left = -1;
    const simulation never_started = simulate(device, TN_TUNING_NORMAL);
    assert_int_equal(never_started.tile, 3);
    assert_string_equal(never_started.saved.text, stopped.saved.text);
}

static void short_runs_add_up_to_a_whole_search(void** state) {
    (void)state;
    const simulation whole = simulate(with_winners(), TN_TUNING_NORMAL);
    simulation last = {0};
    for (int run = 0; run < 30; run++) {
        simulation device = with_winners();
        device.user_data = last.saved.text;
        device.measurements_left = 2;
        const simulation result = simulate(device, TN_TUNING_NORMAL);
        last.saved = result.saved;
    }
    assert_string_equal(last.saved.text, whole.saved.text);
}

static void the_weights_of_losers_are_not_kept(void** state) {
    (void)state;
    const simulation result = simulate(with_winners(), TN_TUNING_NORMAL);
    assert_int_equal(result.packs_kept, 1);
    // Three operands, the queue's flag, and the weights of two candidates.
    assert_int_equal(result.most_buffers, 6);
}

static void the_users_rows_override_those_shipped_for_the_family(void** state) {
    (void)state;
    simulation device = {.shipped_data = HEADER
                         "sim amd product/f32 unmeasured algorithm=direct tile=5\n"
                         "other mali gemm unmeasured lws=1,1,1\n"
                         "sim mali product/f32 unmeasured algorithm=direct tile=2\n"
                         "sim mali * unmeasured items=128\n"};
    const simulation shipped = simulate(device, TN_TUNING_OFF);
    assert_int_equal(shipped.tile, 2);
    assert_local(&shipped, 64, 2);
    assert_string_equal(shipped.saved.text, HEADER);

    device.user_data = HEADER ON_DEVICE JOB
        " unmeasured algorithm=direct tile=4\n"
        "sim mali gemm unmeasured lws=4,2,1\n";
    const simulation overridden = simulate(device, TN_TUNING_OFF);
    assert_int_equal(overridden.tile, 4);
    assert_local(&overridden, 4, 2);

    // A guess is measured, and here it is no better than the default.
    const simulation measured = simulate(device, TN_TUNING_RAPID);
    assert_has(&measured.saved, JOB " measured algorithm=direct tile=2 ");
}

static void a_row_that_cannot_run_is_ignored_with_one_notice(void** state) {
    (void)state;
    static const char* const cases[][2] = {
        {"gemm measured lws=32,32,1", "cannot run groups of 32,32,1"},
        {"gemm measured lws=0,4,1", "cannot run groups of 0,4,1"},
        {"gemm measured lws=8,8,1", "too few registers"},
        {"gemm measured items=512", "cannot run groups of 512"},
        {"gemm measured lws=8x8", "neither lws=X,Y,Z nor"},
        {JOB " measured algorithm=direct tile=7", "cannot run the node"},
        {JOB " measured algorithm=newer tile=2", "cannot run the node"},
        {JOB " measured algorithm=direct tile=3", "too few registers"},
    };
    for (size_t i = 0; i < TN_COUNT(cases); i++) {
        char data[256];
        snprintf(data, sizeof data, HEADER ON_DEVICE "%s\n", cases[i][0]);
        const simulation device = {.user_data = data,
                                   .tile_fault[3] = DOES_NOT_COMPILE,
                                   .special_local = {8, 8, 1},
                                   .special_fault = DOES_NOT_COMPILE};
        const simulation result = simulate(device, TN_TUNING_OFF);
        assert_default(&result);
        assert_has(&result.notices, cases[i][1]);
        assert_string_equal(result.saved.text, data);
        const simulation tuned = simulate(device, TN_TUNING_RAPID);
        assert_has(&tuned.saved, JOB " measured algorithm=direct tile=1 level=rapid\n");
        assert_ptr_equal(strchr(tuned.notices.text, '\n'), strrchr(tuned.notices.text, '\n'));
    }
}

static void foreign_rows_are_first_candidates_for_their_family_only(void** state) {
    (void)state;
    const simulation device = {.user_data =
                                   "pooling_layer_f16_valhall_MP2;7;3;1\n"
                                   "gemm_reshape_lhs_matrix_f16_valhall_MP2;7;5;1\n"
                                   "gemm_reshaped_f16_1_valhall_MP2;9;2;1\n"
                                   "gemm_reshaped_f16_2_valhall_MP2;5;3;1\n"
                                   "gemm_mm_reshaped_only_rhs_3_valhall_MP2;5;3;1\n"
                                   "gemm_reshaped_f16_4_valhall_MP2;32;32;1\n"
                                   "gemm_reshaped_f16_5_valhall_MP2;0;0;0\n",
                               .special_local = {9, 2, 1},
                               .special_cost = 0.5};
    const simulation untuned = simulate(device, TN_TUNING_OFF);
    assert_default(&untuned);
    assert_has(&untuned.notices, "ignores 1 CLTuner row whose local size the device cannot run");
    const simulation tuned = simulate(device, TN_TUNING_NORMAL);
    assert_local(&tuned, 9, 2);
    assert_has(&tuned.locals_compiled, "64,1,1 5,3,1 9,2,1 ");
    assert_null(strstr(tuned.locals_compiled.text, "7,"));
    assert_has(&tuned.saved, untuned.saved.text);
}

/// Memory that only a candidate lacks is no error.
static void a_failed_allocation_leaks_nothing_and_spoils_no_choice(void** state) {
    (void)state;
    simulation device = with_winners();
    device.tile_fault[3] = ONE_ELEMENT_OFF;
    const int count = simulate(device, TN_TUNING_RAPID).allocations;
    for (device.failing_allocation = 1; device.failing_allocation <= count;
         device.failing_allocation++) {
        const simulation result = simulate(device, TN_TUNING_RAPID);
        if (result.status != TN_NO_MEMORY) assert_int_equal(result.status, TN_OK);
        assert_int_not_equal(result.tile, 3);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_fastest_wins_and_is_used_again_without_measuring),
        cmocka_unit_test(each_level_goes_further_than_the_one_below),
        cmocka_unit_test(exhaustive_finds_a_tile_that_wins_only_with_its_own_local_size),
        cmocka_unit_test(every_band_of_a_long_recipe_gets_the_size_that_was_found),
        cmocka_unit_test(neither_a_trifle_nor_drift_replaces_the_default),
        cmocka_unit_test(noise_seldom_replaces_the_default_or_hides_a_winner),
        cmocka_unit_test(a_wrong_candidate_is_rejected_however_fast),
        cmocka_unit_test(other_rounding_is_right_and_a_failed_build_is_passed_over),
        cmocka_unit_test(a_stopped_search_keeps_its_best_and_goes_on_from_there),
        cmocka_unit_test(short_runs_add_up_to_a_whole_search),
        cmocka_unit_test(the_weights_of_losers_are_not_kept),
        cmocka_unit_test(the_users_rows_override_those_shipped_for_the_family),
        cmocka_unit_test(a_row_that_cannot_run_is_ignored_with_one_notice),
        cmocka_unit_test(foreign_rows_are_first_candidates_for_their_family_only),
        cmocka_unit_test(a_failed_allocation_leaks_nothing_and_spoils_no_choice),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
