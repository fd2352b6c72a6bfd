/// New sizes through isolation.
#include <stdlib.h>
#include <unistd.h>

#include "fixture.h"

enum { COLUMNS = TN_SMALL_CONSTANT + 1 };

typedef struct subject {
    fixture f;
    test_heap heap;
    int child;
} subject;

static void hear(void* user, tn_log_level level, const char* text) {
    (void)level;
    if (strncmp(text, "process ", strlen("process ")) != 0) return;
    ((subject*)user)->child = (int)strtol(text + strlen("process "), NULL, 10);
}

static void add_columns_numbers(tn_builder* b, const fixture* f) {
    (void)f;
    float numbers[COLUMNS];
    for (int i = 0; i < COLUMNS; i++) numbers[i] = (float)i;
    tn_tensor row = F32(COLUMNS);
    row.data = numbers;
    b->output(b, 0, tn_build_binary(b, TN_BINARY_ADD, b->input(b, 0), b->constant(b, &row, false)));
}

static void start(subject* self, const char* path, const char* id) {
    *self = (subject){.heap = test_heap_of(0)};
    fixture* f = &self->f;
    f->build = add_columns_numbers;
    f->takes_symbols = true;
    f->inputs[0] = F32(-1, COLUMNS);
    f->options.backends = id;
    f->options.flags = TN_COMPILE_STRICT;
    f->options.max_specialisations = 1;
    const tn_runtime_options options = {sizeof options,
                                        TN_RUNTIME_ISOLATE | TN_RUNTIME_NO_DISCOVERY,
                                        .allocator = &self->heap.base,
                                        .log = hear,
                                        .log_user = self,
                                        .plugin_paths = &path,
                                        .plugin_path_count = 1};
    assert_ok(f, tn_runtime_create(&options, &f->runtime, &f->why));
    assert_ok(f, fixture_open(f));
}

static void check_rows(subject* self, int64_t rows) {
    float* x = malloc((size_t)rows * COLUMNS * sizeof *x);
    assert_non_null(x);
    for (int64_t i = 0; i < rows * COLUMNS; i++) x[i] = (float)(rows + i % 1000);
    fixture* f = &self->f;
    tn_tensor input = F32(rows, COLUMNS);
    input.data = x;
    assert_ok(f, tn_context_set_input(f->context, 0, &input, &f->why));
    assert_ok(f, tn_context_run(f->context, &f->why));
    const float* y = tn_context_output(f->context, 0)->data;
    int64_t wrong = 0;
    for (int64_t i = 0; i < rows * COLUMNS; i++) wrong += y[i] != x[i] + (float)(i % COLUMNS);
    free(x);
    assert_int_equal(wrong, 0);
}

static tn_compile_statistics statistics_of(const subject* self) {
    tn_compile_statistics statistics = {.struct_size = sizeof statistics};
    tn_compiled_statistics(self->f.compiled, &statistics);
    return statistics;
}

static const char* workload_name(subject* self) {
    const tn_plan* plan = NULL;
    assert_ok(&self->f, tn_context_plan(self->f.context, &plan, &self->f.why));
    return plan->steps[plan->nodes[0]->step]->name;
}

/// The bytes of a process's mappings whose line has `name`.
static long mapped_bytes(int process, const char* name) {
    char line[8192];
    snprintf(line, sizeof line, "/proc/%d/maps", process);
    FILE* maps = fopen(line, "r");
    assert_non_null(maps);
    long bytes = 0;
    while (fgets(line, sizeof line, maps)) {
        char* rest = NULL;
        const unsigned long start = strtoul(line, &rest, 16);
        if (strstr(line, name)) bytes += (long)(strtoul(rest + 1, NULL, 16) - start);
    }
    fclose(maps);
    return bytes;
}

static void one_workload_follows_the_sizes_and_packs_only_what_is_missing(void** state) {
    (void)state;
    subject s;
    start(&s, ELASTIC, "elastic");
    check_rows(&s, 3);
    check_rows(&s, 5);
    assert_string_equal(workload_name(&s), "add_few");
    assert_int_equal(statistics_of(&s).packs, 1);
    check_rows(&s, 40);
    check_rows(&s, 9);
    assert_string_equal(workload_name(&s), "add_many_rows");
    const tn_compile_statistics counts = statistics_of(&s);
    assert_int_equal(counts.workloads, 1);
    assert_int_equal(counts.resizes, 3);
    assert_int_equal(counts.packs, 2);
    check_rows(&s, 2);
    assert_int_equal(mapped_bytes(s.child, "tenon-constants"), 0);
    fixture_close(&s.f);
    assert_int_equal(s.heap.live, 0);
}

static void a_plugin_that_knows_only_the_first_abi_gets_new_workloads(void** state) {
    (void)state;
    setenv("ELASTIC_OLD", "1", 1);
    subject s;
    start(&s, ELASTIC, "elastic");
    for (int64_t rows = 2; rows < 5; rows++) check_rows(&s, rows);
    unsetenv("ELASTIC_OLD");
    assert_int_equal(statistics_of(&s).resizes, 0);
    assert_int_equal(statistics_of(&s).workloads, 3);
    fixture_close(&s.f);
}

static void thousands_of_resizes_leave_both_processes_flat(void** state) {
    (void)state;
    enum { SIZES = 61, WARM = 200, ALL = 3000 };
    subject s;
    start(&s, ELASTIC, "elastic");
    long own = 0;
    long childs = 0;
    for (int i = 0; i < ALL; i++) {
        check_rows(&s, 2 + i * 17 % SIZES);
        if (i != WARM) continue;
        own = s.heap.live_bytes;
        childs = mapped_bytes(s.child, "[heap]") + mapped_bytes(s.child, "tenon-");
    }
    assert_int_equal(statistics_of(&s).workloads, 1);
    assert_in_range(s.heap.live_bytes, 0, own);
    assert_in_range(mapped_bytes(s.child, "[heap]") + mapped_bytes(s.child, "tenon-"), 0, childs);
    fixture_close(&s.f);
}

static void staging_memory_follows_the_transfers(void** state) {
    (void)state;
    enum { MANY = 4000 };
    setenv("FAULTY_EXTENSIONS", "tenon.memory tenon.queue tenon.resize", 1);
    subject s;
    start(&s, FAULTY, "faulty");
    check_rows(&s, 2);
    check_rows(&s, MANY);
    assert_true(mapped_bytes(getpid(), "tenon-shared") >= 2L * MANY * COLUMNS * 4);
    check_rows(&s, 3);
    assert_in_range(mapped_bytes(getpid(), "tenon-shared"), 0, 1 << 16);
    assert_int_equal(statistics_of(&s).resizes, 2);
    fixture_close(&s.f);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_workload_follows_the_sizes_and_packs_only_what_is_missing),
        cmocka_unit_test(a_plugin_that_knows_only_the_first_abi_gets_new_workloads),
        cmocka_unit_test(thousands_of_resizes_leave_both_processes_flat),
        cmocka_unit_test(staging_memory_follows_the_transfers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
