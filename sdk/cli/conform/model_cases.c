#include "model_cases.h"

#include <common/fnv.h>
#include <conformance/reproducer/bundle.h>
#include <errno.h>
#include <fcntl.h>
#include <jansson.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/allocation.h"
#include "model_walk.h"

/// Groups overlap by half, so any four neighbours are together in one. That is as many as most
/// backends fuse, and the whole model has the rest.
enum { GROUP_STEPS = 6, GROUP_STRIDE = 3 };

typedef struct case_maker {
    model_walk base;
    FILE* bundle;
    json_t* known;  ///< Its keys are the signatures of the cases so far.
    uint32_t count;
} case_maker;

static uint64_t add_tensor(uint64_t hash, const tn_tensor* tensor) {
    if (!tensor) return fnv64_add(hash, "-", 1);
    char facts[96];
    const int length = snprintf(facts, sizeof facts, "%d %u %a %d %d %d", tensor->dtype,
                                tensor->rank, tensor->scale, tensor->zero_point,
                                tn_is_constant(tensor), tensor->channel_scales != NULL);
    hash = fnv64_add(hash, facts, (size_t)length);
    return fnv64_add(hash, tensor->dims, tensor->rank * sizeof *tensor->dims);
}

/// Covers all of a step but its names and the values of its constants.
static uint64_t add_step(uint64_t hash, const tn_plan_step* step) {
    for (uint32_t at = 0; at < step->graph->node_count; at++) {
        const tn_node* node = step->graph->nodes[at];
        char facts[96];
        const int length = snprintf(facts, sizeof facts, "%d %d %d %a %a", node->op, node->rounding,
                                    node->has_clamp, node->clamp_min, node->clamp_max);
        hash = fnv64_add(hash, facts, (size_t)length);
        // Every descriptor starts with its size.
        if (node->desc) hash = fnv64_add(hash, node->desc, *(const uint32_t*)node->desc);
        for (uint32_t i = 0; i < node->input_count; i++) hash = add_tensor(hash, node->inputs[i]);
        for (uint32_t i = 0; i < node->output_count; i++) hash = add_tensor(hash, node->outputs[i]);
    }
    return hash;
}

static bool is_new(case_maker* self, const tn_plan* plan, uint32_t first, uint32_t end) {
    uint64_t hash = FNV64_START;
    for (uint32_t at = first; at < end; at++) hash = add_step(hash, plan->steps[at]);
    char key[24];
    snprintf(key, sizeof key, "%llx", (unsigned long long)hash);
    return !json_object_get(self->known, key) &&
           !json_object_set_new(self->known, key, json_true());
}

static case_type type_of(const tn_node* node) {
    const tn_tensor* x = tn_node_input(node, 0) ? node->inputs[0] : node->outputs[0];
    const tn_tensor* weights = tn_node_input(node, 1);
    const bool is_quantized = tn_is_quantized(x);
    if (is_quantized && x->dtype == TN_I8 && weights && weights->channel_scales) return TYPE_QI8C;
    for (case_type type = 0; type < TYPE_COUNT; type++) {
        if (case_type_dtype(type) == x->dtype &&
            case_type_in(type, QUANTIZED | QI8C | QU16) == is_quantized)
            return type;
    }
    return x->dtype == TN_I32 ? TYPE_I32 : TYPE_COUNT;
}

static tn_status add_case(case_maker* self, const plan_walk* steps, uint32_t first, uint32_t end,
                          const char* name, case_type type, tn_message* why) {
    plan_part part;
    const tn_status status = walk_cut(steps, first, end, steps->setup->reference, &part, why);
    if (status == TN_OK) bundle_add(self->bundle, name, type, &part.source);
    part_release(&part);
    self->count++;
    return status;
}

/// Computes the step, and makes a case of it unless one like it has been made.
static tn_status add_node(case_maker* self, const plan_walk* steps, uint32_t index, uint32_t number,
                          tn_message* why) {
    const tn_plan_step* step = steps->plan->steps[index];
    plan_part part;
    excerpt expected;
    const tn_status status = walk_compute(steps, index, step->backend, &part, &expected, why);
    if (status == TN_OK && expected.is_reference && is_new(self, steps->plan, index, index + 1)) {
        const tn_node* node = step->graph->nodes[0];
        const case_type type = type_of(node);
        char* name = format_text("%s/%s_step_%u", node->op_name,
                                 type < TYPE_COUNT ? case_type_name(type) : "other", number);
        bundle_add(self->bundle, name, type, &part.source);
        free(name);
    }
    if (status == TN_OK) walk_pass_on(steps, index, &expected);
    excerpt_release(&expected);
    part_release(&part);
    return status;
}

/// `computing` lists the steps that have nodes. `offset` numbers them as `tenon plan` does.
static tn_status add_groups(case_maker* self, const plan_walk* steps, const uint32_t* computing,
                            uint32_t count, uint32_t offset, tn_message* why) {
    for (uint32_t at = 0; count > GROUP_STEPS && at + GROUP_STRIDE < count; at += GROUP_STRIDE) {
        const uint32_t first = computing[at];
        const uint32_t last =
            computing[at + GROUP_STEPS < count ? at + GROUP_STEPS - 1 : count - 1];
        if (!is_new(self, steps->plan, first, last + 1)) continue;
        char name[64];
        snprintf(name, sizeof name, "graph/steps_%u_to_%u", offset + first, offset + last);
        const case_type type = type_of(steps->plan->steps[first]->graph->nodes[0]);
        TN_TRY(add_case(self, steps, first, last + 1, name, type, why));
    }
    return TN_OK;
}

static tn_status visit(model_walk* base, const plan_walk* steps, const tn_stage_report* stage,
                       tn_message* why) {
    case_maker* self = (case_maker*)base;
    const tn_plan* plan = steps->plan;
    const uint32_t offset = stage ? stage->first_step : 0;
    uint32_t* computing = allocate(plan->step_count, sizeof *computing);
    uint32_t count = 0;
    tn_status status = TN_OK;
    for (uint32_t at = 0; at < plan->step_count && status == TN_OK; at++) {
        if (!step_computes(plan->steps[at])) continue;
        computing[count++] = at;
        status = add_node(self, steps, at, offset + at, why);
    }
    if (status == TN_OK) status = add_groups(self, steps, computing, count, offset, why);
    if (status == TN_OK && count) {
        char name[64] = "model/whole";
        if (stage) snprintf(name, sizeof name, "model/stage_%u", plan->nodes[0]->stage);
        status =
            add_case(self, steps, computing[0], computing[count - 1] + 1, name, TYPE_COUNT, why);
    }
    free(computing);
    return status;
}

static bool wants_turn(model_walk* base, uint64_t turn) {
    (void)base;
    return turn == 0;
}

static const char* find_reference(tn_runtime* runtime) {
    const tn_plugin_info* info;
    for (uint32_t i = 0; (info = tn_runtime_plugin(runtime, i)); i++) {
        if (info->is_backend && (info->flags & TN_BACKEND_REFERENCE)) return info->id;
    }
    return NULL;
}

/// `helper`, a file or an id, is the plugin that runs what the reference backend cannot; or NULL.
static tn_status open_model(model_cases* self, cli_session* session, const char* helper,
                            tn_message* why) {
    TN_TRY(session_load(session, self->model, why));
    const char* reference = find_reference(session->runtime);
    if (!reference) return tn_fail(why, TN_NOT_FOUND, "there is no reference backend.");
    // A file was loaded before all others.
    if (helper && strpbrk(helper, "/.")) helper = tn_runtime_plugin(session->runtime, 0)->id;
    char* backends = format_text("%s%s%s", reference, helper ? "," : "", helper ? helper : "");
    session->backends = backends;
    const tn_status status = session_compile(session, why);
    session->backends = NULL;
    free(backends);
    return status;
}

static tn_status write_cases(model_cases* self, const cli_session* settings, const char* helper,
                             tn_message* why) {
    cli_session session = {.plugins = settings->plugins,
                           .signature = settings->signature,
                           .carries = settings->carries,
                           .seed = settings->seed,
                           .strict = true};
    const char** plugins = allocate(settings->plugins.count + 1, sizeof *plugins);
    if (helper && strpbrk(helper, "/.")) {
        plugins[0] = helper;
        for (uint32_t i = 0; i < settings->plugins.count; i++)
            plugins[i + 1] = settings->plugins.items[i];
        session.plugins = (text_list){plugins, settings->plugins.count + 1};
    }
    cli_inputs inputs = self->inputs;
    case_maker maker = {{wants_turn, visit}, self->bundle, json_object()};
    tn_status status = open_model(self, &session, helper, why);
    if (status == TN_OK) status = inputs_bind(&inputs, &session, MISSING_IS_RANDOM, why);
    if (status == TN_OK) {
        const comparison setup = {session.runtime, session.runtime,
                                  find_reference(session.runtime)};
        status = model_walk_run(&maker.base, &session, &setup, inputs.tensors, why);
    }
    if (status == TN_OK && !maker.count)
        status =
            tn_fail(why, TN_INVALID, "%s computes nothing, so it gives no cases.", self->model);
    json_decref(maker.known);
    session_close(&session);
    inputs_release(&inputs);
    free((void*)plugins);
    return status;
}

static tn_status start_bundle(model_cases* self, tn_message* why) {
    const char* folder = getenv("TMPDIR");
    if (!folder || !*folder) folder = P_tmpdir;
    char* name = format_text("%s/tenon-conform-XXXXXX", folder);
    const int file = mkostemp(name, O_CLOEXEC);
    const int error = errno;
    if (file >= 0) unlink(name);
    free(name);
    model_cases_release(self);
    self->bundle = file < 0 ? NULL : fdopen(file, "w+b");
    snprintf(self->path, sizeof self->path, "/proc/%d/fd/%d", (int)getpid(), file);
    if (self->bundle) return TN_OK;
    return tn_fail(why, TN_IO_ERROR,
                   "cannot write the cases to %s: %s. Set TMPDIR to another folder.", folder,
                   strerror(error));
}

static tn_status make_bundle(model_cases* self, const cli_session* settings, const char* plugin,
                             tn_message* why) {
    TN_TRY(start_bundle(self, why));
    tn_status status = write_cases(self, settings, NULL, why);
    if (status == TN_UNSUPPORTED && plugin) {
        TN_TRY(start_bundle(self, why));
        status = write_cases(self, settings, plugin, why);
    }
    TN_TRY(status);
    if (fflush(self->bundle) == 0 && !ferror(self->bundle)) return TN_OK;
    return tn_fail(
        why, TN_IO_ERROR,
        "cannot write the cases to a temporary file: %s. Set TMPDIR to a folder with room "
        "for four times the model's weights and activations.",
        strerror(errno));
}

tn_status model_cases_make(model_cases* self, const cli_session* settings, const char* plugin,
                           tn_message* why) {
    const tn_status status = make_bundle(self, settings, plugin, why);
    if (status != TN_OK) model_cases_release(self);
    return status;
}

void model_cases_add_options(model_cases* self, cli_session* session, cli_parser* parser) {
    const cli_option options[] = {
        {"model", "FILE", "Make the cases from this model, in place of the suite",
         .text = &self->model},
        {"signature", "NAME", "The entry point, in a model with several",
         .text = &session->signature},
    };
    self->first_option = parser->option_count;
    parser_add(parser, options, TN_COUNT(options));
    inputs_add_options(&self->inputs, parser);
    session_add_carry_option(session, parser);
    self->option_count = parser->option_count - self->first_option;
}

static bool is_given(const cli_option* option) {
    return (option->flag && *option->flag) || (option->text && *option->text) ||
           (option->list && option->list->count) || (option->count && *option->count);
}

void model_cases_check_usage(model_cases* self, const cli_parser* parser) {
    self->options = parser->options + self->first_option;
    for (size_t i = 0; i < self->option_count && !self->model; i++) {
        if (is_given(&self->options[i]))
            usage_error(parser, "--%s needs --model", self->options[i].name);
    }
    inputs_check_usage(&self->inputs, parser);
}

void model_cases_release(model_cases* self) {
    if (self->bundle) fclose(self->bundle);
    self->bundle = NULL;
}
