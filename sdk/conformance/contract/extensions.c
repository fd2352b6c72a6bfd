/// Checks of the extensions for grouping, tuning, custom ops and model files.
#include <common/byte_sink.h>
#include <stdlib.h>

#include "checks.h"

/// The core verifies each grouping. This sees to it that one is asked for, on graphs both with and
/// without an output in their middle, and with the core's rewrites too, as models get them.
void check_grouping(rig* owner, case_result* result) {
    if (!offers_extension(owner, TN_EXTENSION_GROUPING, result)) return;
    tn_compile_options options = owner->options;
    options.flags &= ~(uint32_t)TN_COMPILE_NO_REWRITES;
    result->outcome = OUTCOME_OMITTED;
    for (const test_case* test = owner->cases->cases; test->family; test++) {
        if (strcmp(test->layer, "graph") != 0 || test->edge || test->number % 4 < 2 ||
            test->type != TYPE_F32 || test->family->level > LEVEL_QUICK)
            continue;
        draft* d = sample_draft(owner, test, result);
        case_result own = {0};
        if (numeric_try(owner, d, &options, &own)) result->outcome = OUTCOME_PASSED;
        draft_destroy(d);
        if (own.outcome != OUTCOME_FAILED) continue;
        result_fail(result, own.diagnosis == FALSE_CLAIM ? BROKEN_CONTRACT : own.diagnosis, "%s",
                    own.message);
        return;
    }
}

static tn_status tune_and_save(rig* owner, const draft* d, const tn_compile_options* options,
                               byte_sink* sink, tn_message* why) {
    trial compiled = {0};
    tn_status status = trial_compile(&compiled, owner, d, owner->runtime, options, why);
    if (status == TN_OK)
        status = tn_compiled_save_tuning(compiled.compiled, owner->plugin.id, &sink->writer, why);
    trial_release(&compiled);
    return status;
}

/// Lets a backend measure a few candidates, and then has it settle: each may cost a compilation.
static tn_tuning_answer ration_measurements(void* user, const tn_tuning_progress* progress) {
    enum { MEASUREMENTS = 4 };
    uint32_t* asked = user;
    *asked = progress->subject ? *asked + 1 : 0;
    return *asked > MEASUREMENTS ? TN_TUNING_SETTLE : TN_TUNING_GO_ON;
}

/// Tunes into `first`, loads that and saves it into `second`.
static bool tuning_survives(rig* owner, const test_case* sample, const draft* d, byte_sink* first,
                            byte_sink* second, case_result* result) {
    tn_message why = {""};
    tn_compile_options options = owner->options;
    uint32_t asked = 0;
    options.tuning_level = TN_TUNING_RAPID;
    options.on_tuning = ration_measurements;
    options.tuning_user = &asked;
    if (!expect_ok(tune_and_save(owner, d, &options, first, &why), "tuning", &why, result))
        return false;
    if (!sample_passes(owner, sample, &options, result))
        return result_explain(result, "while tuning");
    options.tuning_level = TN_TUNING_OFF;
    options.tuning_data = first->data;
    options.tuning_size = first->size;
    if (!expect_ok(tune_and_save(owner, d, &options, second, &why), "loading what was saved", &why,
                   result))
        return false;
    if (second->size != first->size) {
        return result_fail(result, BROKEN_CONTRACT,
                           "%zu bytes of tuning data were loaded, and %zu saved again", first->size,
                           second->size);
    }
    if (!sample_passes(owner, sample, &options, result))
        return result_explain(result, "with saved tuning data");

    // Data that was cut short may be refused or passed over, but must not spoil a result.
    options.tuning_size /= 2;
    case_result cut = {0};
    if (numeric_try(owner, d, &options, &cut) || cut.outcome != OUTCOME_FAILED ||
        cut.diagnosis == FALSE_CLAIM)
        return true;
    return result_fail(result, cut.diagnosis, "with half of the tuning data: %s", cut.message);
}

void check_tuning(rig* owner, case_result* result) {
    if (!offers_extension(owner, TN_EXTENSION_TUNING, result)) return;
    // Convolutions are what backends tune.
    const test_case* sample = choose_sample(owner, "convolution2d/*", result);
    if (!sample) return;
    draft* d = sample_draft(owner, sample, result);
    byte_sink first = byte_sink_empty();
    byte_sink second = byte_sink_empty();
    tuning_survives(owner, sample, d, &first, &second, result);
    free(first.data);
    free(second.data);
    draft_destroy(d);
}

static bool is_sound(const tn_tensor* tensor) {
    bool sound = tn_dtype_size(tensor->dtype) != 0 && tensor->rank <= TN_MAX_RANK;
    for (uint32_t axis = 0; sound && axis < tensor->rank; axis++) sound = tensor->dims[axis] >= 0;
    return sound;
}

/// Offers the shape rule a node such as a model file may hold: any inputs, and no attributes.
static bool infers_or_refuses(const tn_custom_op_extension* custom, const char* name,
                              uint32_t input_count, tn_dtype dtype, case_result* result) {
    const tn_tensor x = tn_tensor_of(dtype, 4, (int64_t[]){1, 2, 3, 4});
    tn_tensor y = {.struct_size = sizeof y};
    tn_tensor* const outputs[] = {&y};
    const tn_tensor* const inputs[] = {&x, &x, &x};
    tn_node node = tn_node_of(TN_OP_CUSTOM, TN_DESC(tn_custom_desc, .name = name), input_count,
                              input_count ? inputs : NULL);
    node.name = node.op_name = name;
    node.outputs = (const tn_tensor* const*)outputs;
    snprintf(result->graph, sizeof result->graph,
             "the custom op %s with %u inputs of 1x2x3x4 %s and no attributes", name, input_count,
             tn_dtype_name(dtype));
    report_progress(result);
    tn_message why = {""};
    if (custom->infer(&node, outputs, &why) != TN_OK) {
        return *why.text ||
               result_fail(result, MISSING_REASON, "infer refused the node without saying why");
    }
    return is_sound(&y) ||
           result_fail(result, BROKEN_CONTRACT,
                       "infer accepted the node, but gave its output no type and shape");
}

static void custom_ops(direct* self, const void* table, case_result* result) {
    (void)self;
    const tn_custom_op_extension* custom = table;
    if (!*custom->names) result_fail(result, BROKEN_CONTRACT, "the extension names no op");
    for (const char* const* name = custom->names; *name; name++) {
        for (uint32_t input_count = 0; input_count <= 3; input_count++) {
            if (!infers_or_refuses(custom, *name, input_count, TN_F32, result)) return;
            if (!infers_or_refuses(custom, *name, input_count, TN_BOOL, result)) return;
        }
    }
}

void check_custom_ops(rig* owner, case_result* result) {
    direct_run(owner, TN_EXTENSION_CUSTOM_OP, custom_ops, result);
}

/// Every reader is shown every file, so it must stay inside those of other formats, however short.
static void reader(direct* self, const void* table, case_result* result) {
    static const char text[] = "This is a line of plain text, and no model in anybody's format.\n";
    const tn_reader_extension* format = table;
    for (size_t size = 0; size < sizeof text && result->outcome != OUTCOME_FAILED; size++) {
        fenced* bytes = fenced_input(&self->rig->buffers, "file", 0, text, size);
        const tn_model_file file = {sizeof file, bytes->data, size};
        tn_message why = {""};
        tn_source* source = NULL;
        if (format->recognises(&file)) {
            if (format->open(&self->host.base, &file, &source, &why) == TN_OK) {
                result_fail(result, BROKEN_CONTRACT,
                            "the reader opened %zu bytes of plain text as a model", size);
                if (source && source->destroy) source->destroy(source);
            } else if (!*why.text) {
                result_fail(result, MISSING_REASON, "the reader refused a file without saying why");
            }
        }
        fenced_destroy(&self->rig->buffers, bytes);
    }
}

void check_reader(rig* owner, case_result* result) {
    direct_run(owner, TN_EXTENSION_READER, reader, result);
}
