/// Structs that are shorter or longer than this version's, from plugins and from applications.
#include <sys/mman.h>
#include <tenon/kit.h>
#include <unistd.h>

#include "fixture.h"

enum { SLOTS = 3, LONGER = 24 };

/// `table` with another size, in front of a page that cannot be read. Bytes beyond the real struct
/// are `later`. The result lives until the slot's next use.
static void* resized(int slot, const void* table, uint32_t size, int later) {
    static uint8_t* pages[SLOTS];
    const size_t page = (size_t)sysconf(_SC_PAGESIZE);
    if (!pages[slot]) {
        pages[slot] =
            mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        assert_int_equal(mprotect(pages[slot] + page, page, PROT_NONE), 0);
    }
    const uint32_t real = *(const uint32_t*)table;
    uint8_t* copy = pages[slot] + page - (size_t)(size + 7) / 8 * 8;
    memset(copy, later, (size_t)(pages[slot] + page - copy));
    memcpy(copy, table, size < real ? size : real);
    memcpy(copy, &size, sizeof size);
    return copy;
}

static const tn_iworkload* offered_vtable;
static const void* offered_cost;
static int estimates;

static tn_status execute(const tn_workload* workload, const tn_execution* execution,
                         tn_message* why) {
    (void)workload;
    (void)why;
    *(float*)execution->outputs[0]->data = -*(const float*)execution->inputs[0]->data;
    return TN_OK;
}

static void keep(tn_workload* workload) {
    (void)workload;
}

static const char* name(const tn_workload* workload) {
    (void)workload;
    return "named";
}

static tn_status supports(tn_device* device, const tn_node* node, tn_message* why) {
    (void)device;
    return node->op == TN_OP_UNARY ? TN_OK : tn_decline(why, "not unary");
}

static tn_status create(tn_device* device, const tn_node* node, tn_workload** out_workload,
                        tn_message* why) {
    static tn_workload workload;
    workload.vtable = offered_vtable;
    *out_workload = &workload;
    return supports(device, node, why);
}

static double estimate(tn_device* device, const tn_node* node) {
    (void)device;
    (void)node;
    return ++estimates;
}

static const void* extension(const char* id) {
    return strcmp(id, TN_EXTENSION_COST) == 0 ? offered_cost : NULL;
}

static const tn_iworkload vtable = {sizeof vtable, execute, keep, name};
static const tn_cost_extension cost = {sizeof cost, estimate};
static const tn_plugin plugin = {TN_PLUGIN_HEADER, .id = "sized", .supports = supports,
                                 .create_workload = create, .extension = extension};

static void negation(tn_builder* b, const fixture* f) {
    (void)f;
    b->output(b, 0, tn_build_unary(b, TN_UNARY_NEG, b->input(b, 0)));
}

static tn_runtime* empty_runtime(void) {
    const tn_runtime_options options = {sizeof options, TN_RUNTIME_NO_DISCOVERY};
    tn_runtime* runtime = NULL;
    assert_int_equal(tn_runtime_create(&options, &runtime, NULL), TN_OK);
    return runtime;
}

/// The name of the workload that negated 2; or NULL, where the error names `struct_size`.
static const char* run_with(const tn_plugin* offered) {
    static char used[16];
    fixture f = {.build = negation, .inputs = {F32(1)}, .runtime = empty_runtime()};
    f.options.backends = "sized";
    f.options.flags = TN_COMPILE_STRICT;
    estimates = 0;
    tn_status status = tn_runtime_register_plugin(f.runtime, offered, &f.why);
    if (status == TN_OK) status = fixture_open(&f);
    if (status == TN_OK) {
        assert_true(*fixture_compute(&f, (float[]){2}) == -2);
        snprintf(used, sizeof used, "%s", fixture_plan(&f)->steps[0]->name);
    } else {
        assert_mentions(f.why.text, "struct_size");
    }
    fixture_close(&f);
    return status == TN_OK ? used : NULL;
}

static void a_plugin_of_any_size_has_the_fields_that_are_whole(void** state) {
    (void)state;
    offered_vtable = &vtable;
    offered_cost = &cost;
    for (uint32_t size = 4; size <= sizeof plugin + LONGER; size++) {
        const char* used = run_with(resized(0, &plugin, size, 0xA5));
        assert_int_equal(used != NULL, size >= offsetof(tn_plugin, extension));
        assert_int_equal(estimates > 0, size >= offsetof(tn_plugin, start_driver));
    }
}

static void so_has_a_workloads_vtable(void** state) {
    (void)state;
    offered_cost = NULL;
    for (uint32_t size = 4; size <= sizeof vtable + LONGER; size++) {
        offered_vtable = resized(1, &vtable, size, 0xA5);
        const char* used = run_with(&plugin);
        assert_int_equal(used != NULL, size >= offsetof(tn_iworkload, name));
        if (used)
            assert_string_equal(used,
                                size >= offsetof(tn_iworkload, requirements) ? "named" : "unary");
    }
}

static void so_has_an_extension(void** state) {
    (void)state;
    offered_vtable = &vtable;
    for (uint32_t size = 4; size <= sizeof cost + LONGER; size++) {
        offered_cost = resized(2, &cost, size, 0xA5);
        assert_int_equal(run_with(&plugin) != NULL, size >= offsetof(tn_cost_extension, overheads));
    }
}

static tn_status create_runtime(const tn_runtime_options* options, tn_message* why) {
    tn_runtime* runtime = NULL;
    const tn_status status = tn_runtime_create(options, &runtime, why);
    assert_int_equal(runtime != NULL, status == TN_OK);
    tn_runtime_release(runtime);
    return status;
}

static void options_may_be_shorter_or_longer_but_not_ask_for_more(void** state) {
    (void)state;
    tn_message why;
    tn_runtime_options options = {sizeof options, TN_RUNTIME_NO_DISCOVERY};
    assert_int_equal(create_runtime(resized(0, &options, 8, 0), &why), TN_OK);
    assert_int_equal(create_runtime(resized(0, &options, sizeof options + LONGER, 0), &why), TN_OK);
    assert_int_equal(create_runtime(resized(0, &options, sizeof options + LONGER, 1), &why),
                     TN_UNSUPPORTED);
    assert_mentions(why.text, "tn_runtime_options has a field set");
    assert_int_equal(create_runtime(resized(0, &options, 12, 0), &why), TN_INVALID);
    assert_int_equal(create_runtime(&(tn_runtime_options){0}, &why), TN_INVALID);
    options.flags |= 1 << 20;
    assert_int_equal(create_runtime(&options, &why), TN_UNSUPPORTED);
    assert_mentions(why.text, "0x100000");
}

static void later_choices_for_compilation_are_refused(void** state) {
    (void)state;
    const tn_compile_options later[] = {
        {.flags = 1 << 20}, {.allow = 1 << 20}, {.tuning_level = 99}};
    for (size_t i = 0; i < TN_COUNT(later); i++) {
        fixture f = {.build = negation, .inputs = {F32(1)}, .options = later[i]};
        assert_int_equal(fixture_open(&f), TN_UNSUPPORTED);
        assert_null(f.compiled);
        fixture_close(&f);
    }
}

static void build_with_later_field(tn_builder* b, const fixture* f) {
    const tn_tensor* x = b->input(b, 0);
    const tn_unary_desc desc = {sizeof desc, TN_UNARY_NEG};
    tn_node node =
        tn_node_of(TN_OP_UNARY, resized(0, &desc, sizeof desc + LONGER, f->seed == 1), 1, &x);
    tn_tensor type = *x;
    node.reserved[TN_COUNT(node.reserved) - 1] = f->seed == 2;
    type.reserved[TN_COUNT(type.reserved) - 1] = f->seed == 3;
    if (f->seed == 4) node = tn_node_of(TN_OP_CAST, &desc, 1, &x);
    b->output(b, 0, tn_build_node(b, &node, &type));
}

static void a_graph_with_a_later_field_is_refused_rather_than_run_without_it(void** state) {
    (void)state;
    const char* const culprits[] = {NULL, "a descriptor", "tn_node", "tn_tensor", "a descriptor"};
    for (uint64_t i = 0; i < TN_COUNT(culprits); i++) {
        fixture f = {.build = build_with_later_field, .inputs = {F32(1)}, .seed = i};
        f.options.backends = "ref";
        assert_int_equal(fixture_open(&f), i ? TN_UNSUPPORTED : TN_OK);
        if (i) assert_mentions(f.why.text, culprits[i]);
        fixture_close(&f);
    }
}

static void a_result_fills_just_the_room_that_the_caller_has(void** state) {
    (void)state;
    offered_cost = NULL;
    tn_runtime* runtime = empty_runtime();
    assert_int_equal(tn_runtime_register_plugin(runtime, &plugin, NULL), TN_OK);
    const tn_device_info blank = {sizeof blank};
    tn_device_info* info = resized(0, &blank, offsetof(tn_device_info, driver), 1);
    assert_int_equal(tn_runtime_device(runtime, "sized", 0, info, NULL), TN_OK);
    assert_string_equal(info->name, "default");
    info = resized(0, &blank, sizeof blank + LONGER, 1);
    assert_int_equal(tn_runtime_device(runtime, "sized", 0, info, NULL), TN_OK);
    assert_int_equal(info->struct_size, sizeof blank + LONGER);
    assert_memory_equal(info + 1, (char[LONGER]){0}, LONGER);
    assert_int_equal(tn_runtime_device(runtime, "sized", 0, &(tn_device_info){0}, NULL),
                     TN_INVALID);
    tn_runtime_release(runtime);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_plugin_of_any_size_has_the_fields_that_are_whole),
        cmocka_unit_test(so_has_a_workloads_vtable),
        cmocka_unit_test(so_has_an_extension),
        cmocka_unit_test(options_may_be_shorter_or_longer_but_not_ask_for_more),
        cmocka_unit_test(later_choices_for_compilation_are_refused),
        cmocka_unit_test(a_graph_with_a_later_field_is_refused_rather_than_run_without_it),
        cmocka_unit_test(a_result_fills_just_the_room_that_the_caller_has),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
