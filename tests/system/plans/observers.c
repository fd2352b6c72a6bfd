/// What an application's callbacks see of a run.
#include "accelerator.h"
#include "fixture.h"

enum { MOST_SEEN = 8 };

typedef struct sightings {
    uint32_t tensor_count;
    uint32_t steps[MOST_SEEN];
    float firsts[MOST_SEEN];
    uint32_t report_count;
    tn_message report;
    uint32_t event_count;
    uint64_t last_end_ns;
} sightings;

static void see_tensor(void* user, uint32_t step, const tn_tensor* tensor) {
    sightings* seen = user;
    assert_true(seen->tensor_count < MOST_SEEN);
    seen->steps[seen->tensor_count] = step;
    seen->firsts[seen->tensor_count++] = *(const float*)tensor->data;
}

static void see_report(void* user, const tn_debug_report* report) {
    sightings* seen = user;
    seen->report_count++;
    snprintf(seen->report.text, sizeof seen->report.text, "%s: %g to %g, first %g", report->name,
             report->min, report->max, *(const float*)report->tensor->data);
}

static void see_event(void* user, const tn_profile_event* event) {
    sightings* seen = user;
    assert_true(seen->last_end_ns <= event->start_ns && event->start_ns <= event->end_ns);
    seen->last_end_ns = event->end_ns;
    seen->event_count++;
}

/// The accelerator takes the two nodes before the probe, and the one after it.
static void probed(tn_builder* b, const fixture* f) {
    (void)f;
    const tn_tensor* x = tn_build_unary(b, TN_UNARY_NEG, b->input(b, 0));
    x = tn_build_binary(b, TN_BINARY_ADD, x, x);
    b->origin(b, "probe");
    x = tn_build_op(b, TN_OP_DEBUG, NULL, 1, &x);
    b->output(b, 0, tn_build_unary(b, TN_UNARY_NEG, x));
}

static void watch_a_device(const char* option) {
    fixture f = {.build = probed,
                 .inputs = {F32(2)},
                 .plugins = {&accelerator_plugin},
                 .options = {.backends = "accelerator", .options = &option, .option_count = 1}};
    const tn_plan* plan = fixture_plan(&f);
    sightings seen = {0};
    const tn_observer observer = {sizeof observer, &seen, see_event, see_report, see_tensor};
    tn_context_observe(f.context, &observer, NULL);
    fixture_compute(&f, (float[]){3, -1});
    assert_int_equal(seen.report_count, 1);
    assert_string_equal(seen.report.text, "probe: -6 to 2, first -6");
    // The first negation never leaves the device.
    assert_int_equal(seen.tensor_count, 3);
    assert_all_close(seen.firsts, (float[]){-6, -6, 6}, 3, 0);
    assert_int_equal(plan->steps[seen.steps[1]]->graph->nodes[0]->op, TN_OP_DEBUG);
    assert_int_equal(seen.event_count, plan->step_count - count_steps(plan, TN_STEP_VIEW));

    tn_context_observe(f.context, NULL, NULL);
    fixture_compute(&f, (float[]){3, -1});
    assert_int_equal(seen.report_count + seen.tensor_count, 4);
    fixture_close(&f);
}

static void callbacks_see_what_a_device_has_finished(void** state) {
    (void)state;
    watch_a_device("accelerator.import=0");
}

static void callbacks_see_shared_memory_once_it_is_mapped(void** state) {
    (void)state;
    watch_a_device("accelerator.import=1");
}

static void accumulate(tn_builder* b, const fixture* f) {
    (void)f;
    const tn_tensor* sum = b->state(b, "sum", tn_build_scalar(b, TN_F32, 7));
    const tn_tensor* next = tn_build_binary(b, TN_BINARY_ADD, sum, b->input(b, 0));
    b->update_state(b, sum, next);
    b->output(b, 0, next);
}

static void a_plan_names_its_inputs_and_states(void** state) {
    (void)state;
    fixture f = {.build = accumulate, .inputs = {tn_tensor_of(TN_F32, 0, NULL)}};
    const tn_plan* plan = fixture_plan(&f);
    assert_int_equal(plan->source_count, 2);
    assert_ptr_equal(plan->sources[0], plan->nodes[0]->node->inputs[1]);
    assert_ptr_equal(plan->sources[1], plan->nodes[0]->node->inputs[0]);
    assert_all_close(plan->initial_states[0]->data, (float[]){7}, 1, 0);
    fixture_close(&f);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(callbacks_see_what_a_device_has_finished),
        cmocka_unit_test(callbacks_see_shared_memory_once_it_is_mapped),
        cmocka_unit_test(a_plan_names_its_inputs_and_states),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
