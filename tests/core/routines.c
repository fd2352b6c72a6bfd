/// Models that are several graphs, with branches and loops between them.
#include <pthread.h>
#include <tenon/routine.h>
#include <tenon/sizes.h>
#include <unistd.h>

#include "accelerator.h"
#include "fixture.h"

enum { WIDTH = 4 };

#define VARIABLES(...) ((const uint32_t[]){__VA_ARGS__})
#define BODY(...) ((const tn_statement* const[]){__VA_ARGS__, NULL})
#define GRAPH(emit, inputs, outputs)                                                          \
    (&(const tn_statement){sizeof(tn_statement), TN_STATEMENT_GRAPH, #emit, TN_COUNT(inputs), \
                           TN_COUNT(outputs), inputs, outputs, emit})
#define TESTING(kind, condition, body, otherwise)                                               \
    (&(const tn_statement){sizeof(tn_statement), kind, #kind, 1, 0, VARIABLES(condition), NULL, \
                           NULL, body, otherwise})
#define APPEND(rows, list)                                                            \
    (&(const tn_statement){sizeof(tn_statement), TN_STATEMENT_APPEND, "append", 1, 1, \
                           VARIABLES(rows), VARIABLES(list)})

/// Each model has the inputs X, of f32, and N, one i64; and the outputs Y and Z.
enum { X, N, Y, Z, COUNT, GOES_ON, ROW, VARIABLE_COUNT };

static const char* const names[] = {"x", "n", "y", "z", "count", "goes_on", "row"};
static const float ramp[WIDTH] = {1, 2, 3, 4};

static tn_routine routine_of(const tn_statement* const* body) {
    static const uint32_t results[] = {Y, Z};
    return (tn_routine){sizeof(tn_routine), VARIABLE_COUNT, names, body, results};
}

typedef struct staged {
    fixture f;
    tn_routine routine;
    int64_t n;
} staged;

static tn_status create_model(staged* s) {
    fixture* f = &s->f;
    for (int i = 0; i < 2; i++) {
        f->first_inputs[i] = f->inputs[i] = i == X ? F32(1, WIDTH) : tn_tensor_of(TN_I64, 0, NULL);
        f->first_inputs[i].name = names[i];
        f->declared[i] = &f->first_inputs[i];
        f->outputs[i] = (tn_tensor){sizeof(tn_tensor), .name = names[Y + i]};
        f->declared_outputs[i] = &f->outputs[i];
    }
    f->inputs[X].data = ramp;
    f->inputs[N].data = &s->n;
    f->source = (tn_source){
        sizeof f->source,      2, 2, .inputs = f->declared, .outputs = f->declared_outputs,
        .routine = &s->routine};
    return tn_model_create(f->runtime, &f->source, &f->model, &f->why);
}

static tn_status try_opening(staged* s) {
    TN_TRY(fixture_start(&s->f));
    TN_TRY(create_model(s));
    return fixture_open(&s->f);
}

static void open_staged(staged* s) {
    assert_ok(&s->f, try_opening(s));
}

static tn_status try_running(staged* s, int64_t n) {
    s->n = n;
    return fixture_run(&s->f);
}

static const tn_tensor* result(const staged* s, uint32_t variable) {
    return tn_context_output(s->f.context, variable - Y);
}

/// The last element of Y.
static float run(staged* s, int64_t n) {
    assert_ok(&s->f, try_running(s, n));
    const int64_t count = tn_tensor_count(result(s, Y));
    return count ? ((const float*)result(s, Y)->data)[count - 1] : 0;
}

static void double_n(const tn_statement* statement, tn_builder* b) {
    b->origin(b, statement->name);
    b->output(b, 0, tn_build_binary_scalar(b, TN_BINARY_MUL, b->input(b, 0), 2));
}

static void repeat_x(const tn_statement* statement, tn_builder* b) {
    b->origin(b, statement->name);
    const tn_size* count = b->sizes(b, b->input(b, 1));
    if (!count) return;
    const int64_t dims[] = {*count, WIDTH};
    const tn_tensor* rows = tn_build_broadcast(b, b->input(b, 0), 2, dims);
    b->origin(b, "negate");
    b->output(b, 0, tn_build_unary(b, TN_UNARY_NEG, rows));
}

static void sum_rows(const tn_statement* statement, tn_builder* b) {
    b->origin(b, statement->name);
    b->output(b, 0, tn_build_reduce(b, TN_REDUCE_SUM, b->input(b, 0), 1, true));
}

/// Z is 2n rows of -x, and Y their sum.
static const tn_statement* const* const repeating =
    BODY(GRAPH(double_n, VARIABLES(N), VARIABLES(COUNT)),
         GRAPH(repeat_x, VARIABLES(X, COUNT), VARIABLES(Z)),
         GRAPH(sum_rows, VARIABLES(Z), VARIABLES(Y)));

static void n_is_positive(const tn_statement* statement, tn_builder* b) {
    b->origin(b, statement->name);
    b->output(b, 0,
              tn_build_compare(b, TN_COMPARE_LESS, tn_build_scalar(b, TN_I64, 0), b->input(b, 0)));
}

static void negate(const tn_statement* statement, tn_builder* b) {
    b->origin(b, statement->name);
    b->output(b, 0, tn_build_unary(b, TN_UNARY_NEG, b->input(b, 0)));
}

static void pass_on(const tn_statement* statement, tn_builder* b) {
    b->origin(b, statement->name);
    b->output(b, 0, b->input(b, 0));
}

/// Z is x if n is positive, and else n; Y is -x or x.
static const tn_statement* const* const branching = BODY(
    GRAPH(n_is_positive, VARIABLES(N), VARIABLES(GOES_ON)),
    TESTING(
        TN_STATEMENT_IF, GOES_ON,
        BODY(GRAPH(negate, VARIABLES(X), VARIABLES(Y)), GRAPH(pass_on, VARIABLES(X), VARIABLES(Z))),
        BODY(GRAPH(pass_on, VARIABLES(X), VARIABLES(Y)),
             GRAPH(pass_on, VARIABLES(N), VARIABLES(Z)))));

static void start_loop(const tn_statement* statement, tn_builder* b) {
    b->origin(b, statement->name);
    const tn_tensor* zero = tn_build_scalar(b, TN_I64, 0);
    b->output(b, 0, zero);
    b->output(b, 1, tn_build_compare(b, TN_COMPARE_NOT_EQUAL, zero, b->input(b, 0)));
    b->output(b, 2, tn_build_constant(b, TN_F32, 2, (int64_t[]){1, WIDTH}, (float[WIDTH]){0}));
    b->output(b, 3, tn_build_constant(b, TN_I64, 1, (int64_t[]){0}, ramp));
}

static void turn(const tn_statement* statement, tn_builder* b) {
    b->origin(b, statement->name);
    const tn_tensor* count = tn_build_binary_scalar(b, TN_BINARY_ADD, b->input(b, 2), 1);
    b->output(b, 0, count);
    b->output(b, 1, tn_build_compare(b, TN_COMPARE_NOT_EQUAL, count, b->input(b, 1)));
    b->origin(b, "add");
    b->output(b, 2, tn_build_binary(b, TN_BINARY_ADD, b->input(b, 3), b->input(b, 0)));
}

#define START_LOOP GRAPH(start_loop, VARIABLES(N), VARIABLES(COUNT, GOES_ON, Y, Z))
#define TURN GRAPH(turn, VARIABLES(X, N, COUNT, Y), VARIABLES(COUNT, GOES_ON, Y))

/// Y is n times x, and Z has each partial sum. It never ends for a negative n.
static const tn_statement* const* const summing =
    BODY(START_LOOP, TESTING(TN_STATEMENT_WHILE, GOES_ON, BODY(TURN, APPEND(Y, Z)), NULL));

static void data_decides_a_size_and_no_graph_is_built_again(void** state) {
    (void)state;
    staged each[] = {{.routine = routine_of(repeating)},
                     {{.plugins = {&accelerator_plugin}, .options.backends = "accelerator"},
                      routine_of(repeating)}};
    for (staged* s = each; s < each + TN_COUNT(each); s++) {
        open_staged(s);
        assert_true(tn_model_describe(s->f.model)->has_stages);
        for (int64_t i = 0; i < 40; i++) {
            const int64_t n = (i * 7 + 3) % 40;
            assert_true(run(s, n) == -8.0F * (float)n);
            assert_int_equal(result(s, Z)->dims[0], 2 * n);
        }
        assert_int_equal(fixture_statistics(&s->f).specialisations, 3);
        fixture_close(&s->f);
    }
}

static void only_the_branch_that_is_taken_is_built(void** state) {
    (void)state;
    staged s = {.routine = routine_of(branching)};
    open_staged(&s);
    assert_true(run(&s, 1) == -4);
    assert_int_equal(fixture_statistics(&s.f).specialisations, 3);
    assert_memory_equal(result(&s, Z)->data, ramp, sizeof ramp);
    assert_true(run(&s, -5) == 4);
    assert_int_equal(result(&s, Z)->dtype, TN_I64);
    assert_int_equal(*(const int64_t*)result(&s, Z)->data, -5);
    assert_string_equal(result(&s, Z)->name, "z");
    assert_true(run(&s, 2) == -4);
    fixture_close(&s.f);
}

static void assert_partial_sums(staged* s, int64_t n) {
    assert_true(run(s, n) == 4.0F * (float)n);
    assert_int_equal(result(s, Z)->dims[0], n);
    const float* sums = result(s, Z)->data;
    for (int64_t i = 0; i < n * WIDTH; i++) {
        const int64_t turns = i / WIDTH + 1;
        assert_true(sums[i] == ramp[i % WIDTH] * (float)turns);
    }
}

static void a_loop_is_not_unrolled(void** state) {
    (void)state;
    staged each[] = {{.routine = routine_of(summing)},
                     {{.plugins = {&accelerator_plugin}, .options.backends = "accelerator"},
                      routine_of(summing)},
                     {{.options.flags = TN_COMPILE_NO_REWRITES}, routine_of(summing)}};
    for (staged* s = each; s < each + TN_COUNT(each); s++) {
        open_staged(s);
        static const int64_t turns[] = {0, 1, 5000, 0, 2, 777};
        for (size_t i = 0; i < TN_COUNT(turns); i++) assert_partial_sums(s, turns[i]);
        assert_in_range(fixture_statistics(&s->f).specialisations, 2, 4);
        fixture_close(&s->f);
    }
}

static void exchange(const tn_statement* statement, tn_builder* b) {
    b->origin(b, statement->name);
    b->output(b, 0, b->input(b, 1));
    b->output(b, 1, tn_build_concat(b, 2, (const tn_tensor*[]){b->input(b, 1), b->input(b, 0)}, 0));
}

static void a_graph_may_exchange_and_grow_the_variables_that_it_reads(void** state) {
    (void)state;
    const tn_statement* const* body = BODY(
        GRAPH(start_loop, VARIABLES(N), VARIABLES(COUNT, GOES_ON, Y, ROW)),
        GRAPH(pass_on, VARIABLES(X), VARIABLES(Z)), GRAPH(negate, VARIABLES(X), VARIABLES(ROW)),
        TESTING(TN_STATEMENT_WHILE, GOES_ON,
                BODY(TURN, GRAPH(exchange, VARIABLES(ROW, Z), VARIABLES(ROW, Z))), NULL));
    staged s = {.routine = routine_of(body)};
    open_staged(&s);
    run(&s, 16);
    run(&s, 5);
    // The Fibonacci word.
    static const char signs[] = "+-++-+-++-++-";
    assert_int_equal(result(&s, Z)->dims[0], strlen(signs));
    for (size_t i = 0; signs[i]; i++) {
        assert_true(((const float*)result(&s, Z)->data)[i * WIDTH] == (signs[i] == '+' ? 1 : -1));
    }
    assert_in_range(fixture_statistics(&s.f).specialisations, 5, 9);
    fixture_close(&s.f);
}

static void* cancel_soon(void* context) {
    usleep(20000);
    tn_context_cancel(context);
    return NULL;
}

static void an_endless_loop_can_be_cancelled(void** state) {
    (void)state;
    const tn_statement* const* bodies[] = {BODY(TURN), NULL};
    for (size_t i = 0; i < TN_COUNT(bodies); i++) {
        staged s = {.routine = routine_of(
                        BODY(START_LOOP, TESTING(TN_STATEMENT_WHILE, GOES_ON, bodies[i], NULL)))};
        open_staged(&s);
        pthread_t thread;
        assert_int_equal(pthread_create(&thread, NULL, cancel_soon, s.f.context), 0);
        assert_int_equal(try_running(&s, -1), TN_CANCELLED);
        pthread_join(thread, NULL);
        assert_true(bodies[i] ? run(&s, 3) == 12 : run(&s, 0) == 0);
        fixture_close(&s.f);
    }
}

static void a_size_that_is_too_large_is_an_error_that_passes(void** state) {
    (void)state;
    static const struct {
        int64_t n;
        const char* words;
    } faults[] = {{-1, "repeat_x"},
                  {INT64_C(1) << 40, "repeat_x"},
                  {INT64_MAX / 2, "repeat_x"},
                  {INT64_MIN / 2, "repeat_x"},
                  {4 << 20, "memory budget"}};
    for (int is_first = 0; is_first < 2; is_first++) {
        for (size_t i = 0; i < TN_COUNT(faults); i++) {
            staged s = {{.memory_budget = 16 << 20}, routine_of(repeating)};
            open_staged(&s);
            if (!is_first) assert_true(run(&s, 2) == -16);
            assert_int_not_equal(try_running(&s, faults[i].n), TN_OK);
            assert_mentions(s.f.why.text, faults[i].words);
            assert_true(run(&s, 3) == -24 && run(&s, 1000) == -8000);
            fixture_close(&s.f);
        }
    }
}

static void a_list_that_outgrows_the_budget_is_an_error_that_passes(void** state) {
    (void)state;
    staged s = {{.memory_budget = 2 << 20}, routine_of(summing)};
    open_staged(&s);
    assert_int_equal(try_running(&s, -1), TN_NO_MEMORY);
    assert_mentions(s.f.why.text, "memory budget");
    assert_partial_sums(&s, 100);
    fixture_close(&s.f);
}

static void accumulate(const tn_statement* statement, tn_builder* b) {
    b->origin(b, statement->name);
    const tn_tensor* zeros =
        tn_build_constant(b, TN_F32, 2, (int64_t[]){1, WIDTH}, (float[WIDTH]){0});
    const tn_tensor* total = b->state(b, "total", zeros);
    const tn_tensor* next = tn_build_binary(b, TN_BINARY_ADD, total, b->input(b, 0));
    b->update_state(b, total, next);
    b->output(b, 0, next);
}

/// Y is the sum of x over all runs, and Z is 2n rows of -x.
static const tn_statement* const* const accumulating = BODY(
    GRAPH(accumulate, VARIABLES(X), VARIABLES(Y)), GRAPH(double_n, VARIABLES(N), VARIABLES(COUNT)),
    GRAPH(repeat_x, VARIABLES(X, COUNT), VARIABLES(Z)));

static void a_buffer_that_is_too_small_shows_the_size_and_leaves_the_state(void** state) {
    (void)state;
    staged s = {.routine = routine_of(accumulating)};
    open_staged(&s);
    float buffer[4][WIDTH];
    assert_ok(&s.f, tn_context_set_output(s.f.context, 1, buffer, sizeof buffer, &s.f.why));
    assert_true(run(&s, 1) == 4);
    assert_int_equal(try_running(&s, 3), TN_INVALID);
    assert_mentions(s.f.why.text, "output \"z\" is 6x4 f32");
    assert_int_equal(result(&s, Z)->dims[0], 6);
    assert_int_not_equal(try_running(&s, -1), TN_OK);
    assert_true(run(&s, 2) == 8 && buffer[3][3] == -4);
    fixture_close(&s.f);
}

static void state_moves_on_in_each_turn_and_not_in_a_plan(void** state) {
    (void)state;
    const tn_statement* const* body =
        BODY(START_LOOP,
             TESTING(TN_STATEMENT_WHILE, GOES_ON,
                     BODY(TURN, GRAPH(accumulate, VARIABLES(X), VARIABLES(ROW))), NULL),
             GRAPH(accumulate, VARIABLES(X), VARIABLES(Y)));
    staged each[] = {
        {.routine = routine_of(body)},
        {{.plugins = {&accelerator_plugin}, .options.backends = "accelerator"}, routine_of(body)}};
    for (staged* s = each; s < each + TN_COUNT(each); s++) {
        open_staged(s);
        assert_true(run(s, 2) == 12 && run(s, 0) == 16);
        assert_ok(&s->f, tn_context_set_input(s->f.context, X, &s->f.inputs[X], &s->f.why));
        fixture_plan(&s->f);
        assert_true(run(s, 3) == 32);
        tn_context_reset(s->f.context);
        assert_true(run(s, 0) == 4);
        fixture_close(&s->f);
    }
}

static const tn_carry* const y_to_x[] = {&(const tn_carry){sizeof(tn_carry), "y", "x"}};

static tn_status try_running_on(staged* s, int64_t n) {
    s->n = n;
    TN_TRY(tn_context_set_input(s->f.context, N, &s->f.inputs[N], &s->f.why));
    return tn_context_run(s->f.context, &s->f.why);
}

static float first_of_z(staged* s, int64_t n) {
    assert_ok(&s->f, try_running_on(s, n));
    return *(const float*)result(s, Z)->data;
}

static void a_result_is_carried_to_the_next_run(void** state) {
    (void)state;
    staged s = {{.options = {.carries = y_to_x, .carry_count = 1}}, routine_of(repeating)};
    open_staged(&s);
    assert_true(first_of_z(&s, 1) == 0);
    assert_ok(&s.f, try_running(&s, 1));
    assert_null(result(&s, Y)->data);
    assert_true(first_of_z(&s, 3) == 2);
    assert_int_not_equal(try_running_on(&s, -1), TN_OK);
    assert_true(first_of_z(&s, 1) == -12);
    assert_int_equal(fixture_plan(&s.f)->stage_count, 3);
    assert_true(first_of_z(&s, 1) == 24);
    tn_context_reset(s.f.context);
    assert_true(first_of_z(&s, 1) == 0);
    fixture_close(&s.f);
}

static void ignore_event(void* user, const tn_profile_event* event) {
    (void)user;
    (void)event;
}

static const tn_observer profiler = {sizeof profiler, .profile = ignore_event};

static tn_status use_in_every_way(staged* s) {
    const tn_plan* plan = NULL;
    TN_TRY(try_running(s, 3));
    TN_TRY(tn_context_plan(s->f.context, &plan, &s->f.why));
    TN_TRY(tn_context_observe(s->f.context, &profiler, &s->f.why));
    return try_running(s, 9);
}

static void any_allocation_may_fail(void** state) {
    (void)state;
    const staged models[] = {
        {{.options = {.carries = y_to_x, .carry_count = 1}}, routine_of(repeating)},
        {.routine = routine_of(summing)},
        {.routine = routine_of(accumulating)}};
    static const float last_of_z[] = {-4, 8, -4};
    test_heap heap = test_heap_of(0);
    fixture shared = {.allocator = &heap.base};
    assert_ok(&shared, fixture_start(&shared));
    for (size_t i = 0; i < TN_COUNT(models); i++) {
        long live = 0;
        // The first round fails nowhere, and starts the drivers.
        for (long at = 0; at < 2 || heap.made >= heap.fail_at; at++) {
            staged s = models[i];
            s.f.runtime = shared.runtime;
            s.f.options.backends = "ref";
            heap.fail_at = at ? heap.made + at : 0;
            tn_status status = try_opening(&s);
            if (status == TN_OK) status = use_in_every_way(&s);
            if (status != TN_OK) assert_int_equal(status, TN_NO_MEMORY);
            if (status != TN_OK && s.f.context) {
                assert_ok(&s.f, try_running(&s, 2));
                const float* z = result(&s, Z)->data;
                assert_true(z[tn_tensor_count(result(&s, Z)) - 1] == last_of_z[i]);
            }
            s.f.runtime = NULL;
            fixture_close(&s.f);
            if (!at) live = heap.live;
            assert_int_equal(heap.live, live);
        }
    }
    fixture_close(&shared);
    assert_int_equal(heap.live, 0);
}

static void a_steady_run_allocates_nothing(void** state) {
    (void)state;
    const tn_statement* const* bodies[] = {repeating, branching, summing, accumulating};
    for (size_t i = 0; i < TN_COUNT(bodies); i++) {
        test_heap heap = test_heap_of(0);
        staged s = {{.allocator = &heap.base}, routine_of(bodies[i])};
        open_staged(&s);
        assert_ok(&s.f, tn_context_observe(s.f.context, i % 2 ? &profiler : NULL, &s.f.why));
        // The list then has more than a megabyte.
        const int64_t n = 70001;
        run(&s, n);
        const long made = heap.made;
        for (int again = 0; again < 3; again++) run(&s, n);
        assert_int_equal(heap.made, made);
        const long peak = heap.live_bytes;
        for (int again = 0; again < 20; again++) run(&s, 2);
        assert_true(bodies[i] == branching || heap.live_bytes < peak / 2);
        fixture_close(&s.f);
    }
}

static void wrong_routines_are_refused(void** state) {
    (void)state;
    tn_statement endless = {sizeof endless, TN_STATEMENT_IF, NULL, 1, 0, VARIABLES(N)};
    endless.body = BODY(&endless);
    const struct {
        const tn_statement* statement;
        const char* words;
    } faults[] = {
        {&(tn_statement){0}, "struct_size"},
        {&(tn_statement){sizeof(tn_statement), 99}, "kind 99"},
        {&(tn_statement){sizeof(tn_statement), TN_STATEMENT_GRAPH}, "lacks its emit"},
        {&(tn_statement){sizeof(tn_statement), TN_STATEMENT_WHILE}, "or its operands"},
        {GRAPH(negate, VARIABLES(VARIABLE_COUNT), VARIABLES(Y)), "lacks a variable"},
        {GRAPH(negate, VARIABLES(N), VARIABLES(X)), "writes a model's input"},
        {GRAPH(exchange, VARIABLES(X, X), VARIABLES(Y, Y)), "repeats an output"},
        {&endless, "levels"},
    };
    for (size_t i = 0; i < TN_COUNT(faults); i++) {
        staged s = {.routine = routine_of(BODY(faults[i].statement))};
        assert_int_not_equal(try_opening(&s), TN_OK);
        assert_null(s.f.model);
        assert_mentions(s.f.why.text, faults[i].words);
        fixture_close(&s.f);
    }
}

static void wrong_variables_fail_the_run(void** state) {
    (void)state;
    const struct {
        const tn_statement* const* body;
        const char* words;
    } faults[] = {
        {BODY(GRAPH(negate, VARIABLES(ROW), VARIABLES(Y))),
         "\"row\" is read before it has a value"},
        {BODY(GRAPH(negate, VARIABLES(X), VARIABLES(Y))), "\"z\" is read before it has a value"},
        {BODY(TESTING(TN_STATEMENT_IF, X, NULL, NULL)), "must be one bool, and is 1x4 f32"},
        {BODY(START_LOOP, APPEND(N, Z)), "cannot append scalar i64 to"},
        {BODY(START_LOOP, APPEND(Y, Y)), "cannot append 1x4 f32 to 1x4 f32"},
        {BODY(GRAPH(negate, VARIABLES(X), VARIABLES(Y, Z))), "output 1"},
    };
    for (size_t i = 0; i < TN_COUNT(faults); i++) {
        staged s = {.routine = routine_of(faults[i].body)};
        open_staged(&s);
        assert_int_equal(try_running(&s, 1), TN_INVALID);
        assert_mentions(s.f.why.text, faults[i].words);
        assert_null(result(&s, Y));
        fixture_close(&s.f);
    }
}

static const tn_plan_node* node_named(const tn_plan* plan, const char* name) {
    uint32_t at = 0;
    while (at + 1 < plan->node_count && strcmp(plan->nodes[at]->node->name, name) != 0) at++;
    assert_string_equal(plan->nodes[at]->node->name, name);
    return plan->nodes[at];
}

static void a_plan_joins_the_stages_that_the_inputs_reach(void** state) {
    (void)state;
    staged s = {.routine = routine_of(repeating)};
    open_staged(&s);
    assert_int_equal(tn_context_plan(s.f.context, NULL, &s.f.why), TN_NEEDS_INPUT);
    assert_mentions(s.f.why.text, "data decides");
    for (int64_t n = 2; n < 5; n++) {
        run(&s, n);
        const tn_plan* plan = fixture_plan(&s.f);
        assert_int_equal(plan->stage_count, 3);
        const tn_plan_node* negation = node_named(plan, "negate");
        assert_int_equal(negation->stage, 2);
        assert_int_equal(negation->node->outputs[0]->dims[0], 2 * n);
        assert_string_equal(plan->steps[node_named(plan, "sum_rows")->step]->graph->nodes[0]->name,
                            "sum_rows");
        assert_true(*(const float*)result(&s, Y)->data == -2.0F * (float)n);
    }
    fixture_close(&s.f);

    s = (staged){.routine = routine_of(branching)};
    s.routine.follows_shapes = true;
    open_staged(&s);
    assert_int_equal(fixture_plan(&s.f)->stage_count, 3);
    assert_int_equal(result(&s, Z)->dtype, TN_I64);
    assert_int_equal(tn_context_run(s.f.context, &s.f.why), TN_NEEDS_INPUT);
    fixture_close(&s.f);
}

typedef struct sightings {
    tn_profile_event events[32];  ///< By step.
    uint32_t last_sum_step;
    uint64_t reports;
} sightings;

static void keep_event(void* user, const tn_profile_event* event) {
    sightings* seen = user;
    assert_in_range(event->step, 0, TN_COUNT(seen->events) - 1);
    assert_int_equal(seen->events[event->step].turns, 0);
    seen->events[event->step] = *event;
}

static void keep_sum_step(void* user, uint32_t step, const tn_tensor* tensor) {
    if (tensor->dtype == TN_F32) ((sightings*)user)->last_sum_step = step;
}

static void check_report(void* user, const tn_stage_report* report) {
    if (report->input_count != 4) return;
    assert_int_equal(report->turn, ((sightings*)user)->reports++);
    assert_int_equal(*(const int64_t*)report->inputs[2]->data, report->turn);
    node_named(report->plan, "add");
}

static void observers_see_the_steps_of_the_plan_in_each_turn(void** state) {
    (void)state;
    staged s = {.routine = routine_of(summing)};
    open_staged(&s);
    for (int again = 0; again < 2; again++) {
        sightings seen = {0};
        const tn_observer observer = {sizeof observer, &seen,       keep_event, NULL,
                                      keep_sum_step,   check_report};
        assert_ok(&s.f, tn_context_observe(s.f.context, &observer, &s.f.why));
        run(&s, 100);
        const uint32_t step = node_named(fixture_plan(&s.f), "add")->step;
        assert_int_equal(seen.reports, 100);
        assert_int_equal(seen.last_sum_step, step);
        assert_int_equal(seen.events[step].turns, 100);
        assert_true(seen.events[step].end_ns > seen.events[step].start_ns);
    }
    fixture_close(&s.f);
}

static void pins_hold_in_their_stages(void** state) {
    (void)state;
    const tn_statement* const* body = BODY(GRAPH(negate, VARIABLES(X), VARIABLES(ROW)),
                                           GRAPH(negate, VARIABLES(ROW), VARIABLES(Z)),
                                           GRAPH(sum_rows, VARIABLES(Z), VARIABLES(Y)));
    const tn_pin* pins[] = {&(tn_pin){sizeof(tn_pin), 0, "negate", "accelerator", 1},
                            &(tn_pin){sizeof(tn_pin), 0, "negate", "ref", 2},
                            &(tn_pin){sizeof(tn_pin), 0, "misspelt", "ref"},
                            &(tn_pin){sizeof(tn_pin), 0, "negate", "ref", 4}};
    const staged pinned = {
        {.plugins = {&accelerator_plugin}, .options = {.pin_count = 3, .pins = pins}},
        routine_of(body)};
    staged s = pinned;
    open_staged(&s);
    assert_true(run(&s, 0) == 4);
    const tn_plan* plan = fixture_plan(&s.f);
    assert_string_equal(plan->nodes[0]->backend, "accelerator");
    assert_string_equal(plan->nodes[1]->backend, "ref");
    assert_mentions(s.f.notices.text,
                    "1 pin(s) name no node of the stages that have run, such as \"misspelt\"");
    fixture_close(&s.f);

    s = pinned;
    s.f.options.pin_count++;
    assert_int_equal(try_opening(&s), TN_INVALID);
    assert_mentions(s.f.why.text, "the model has no stage 4");
    fixture_close(&s.f);
}

static void a_backend_that_fails_in_a_loop_is_replaced(void** state) {
    (void)state;
    staged s = {{.plugins = {&accelerator_plugin}, .options.backends = "accelerator"},
                routine_of(summing)};
    open_staged(&s);
    assert_partial_sums(&s, 5);
    accelerator_failing_waits = 1;
    assert_partial_sums(&s, 7);
    assert_int_equal(tn_context_fallback(s.f.context, 0)->kind, TN_FALLBACK_RUN_FAILED);
    assert_partial_sums(&s, 3);
    fixture_close(&s.f);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(data_decides_a_size_and_no_graph_is_built_again),
        cmocka_unit_test(only_the_branch_that_is_taken_is_built),
        cmocka_unit_test(a_loop_is_not_unrolled),
        cmocka_unit_test(a_graph_may_exchange_and_grow_the_variables_that_it_reads),
        cmocka_unit_test(an_endless_loop_can_be_cancelled),
        cmocka_unit_test(a_size_that_is_too_large_is_an_error_that_passes),
        cmocka_unit_test(a_list_that_outgrows_the_budget_is_an_error_that_passes),
        cmocka_unit_test(a_buffer_that_is_too_small_shows_the_size_and_leaves_the_state),
        cmocka_unit_test(state_moves_on_in_each_turn_and_not_in_a_plan),
        cmocka_unit_test(a_result_is_carried_to_the_next_run),
        cmocka_unit_test(any_allocation_may_fail),
        cmocka_unit_test(a_steady_run_allocates_nothing),
        cmocka_unit_test(wrong_routines_are_refused),
        cmocka_unit_test(wrong_variables_fail_the_run),
        cmocka_unit_test(a_plan_joins_the_stages_that_the_inputs_reach),
        cmocka_unit_test(observers_see_the_steps_of_the_plan_in_each_turn),
        cmocka_unit_test(pins_hold_in_their_stages),
        cmocka_unit_test(a_backend_that_fails_in_a_loop_is_replaced),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
