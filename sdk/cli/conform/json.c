/// The report for programs.
#include <stdlib.h>

#include "base/json.h"
#include "precisions.h"
#include "tally.h"

static json_t* describe_counts(const counts* sums) {
    json_t* object =
        json_pack("{s:i, s:i, s:i, s:i, s:i, s:i, s:i}", "passed", sums->passed, "failed",
                  sums->failed, "unsupported", sums->unsupported, "lowered", sums->lowered,
                  "inexact", sums->inexact, "relaxed", sums->relaxed, "idle", sums->idle);
    if (!sums->timed) return object;
    json_object_set_new(
        object, "bench",
        json_pack("{s:i, s:o, s:o}", "cases", sums->timed, "plugin_ms",
                  json_measure(sums->plugin_ns / 1e6), "cpu_ms", json_measure(sums->cpu_ns / 1e6)));
    return object;
}

static json_t* describe_layer(const layer_tally* layer) {
    json_t* ops = json_array();
    for (tn_op op = 0; op < TN_OP_CUSTOM; op++) {
        if (layer->ops[op]) json_array_append_new(ops, json_text(tn_op_name(op)));
    }
    json_t* types = json_object();
    for (case_type type = 0; type < TYPE_COUNT; type++) {
        const counts* sums = &layer->types[type];
        if (!counts_total(sums)) continue;
        json_object_set_new(types, case_type_name(type), describe_counts(sums));
    }
    json_t* object = describe_counts(&layer->all);
    json_object_set_new(object, "ops", ops);
    json_object_set_new(object, "types", types);
    return object;
}

static json_t* describe_failure(const tally* self, const tallied_case* entry) {
    char* command = tally_repeat_command(self, entry->test);
    json_t* object =
        json_pack("{s:s, s:s, s:o, s:o, s:o}", "case", entry->test->name, "diagnosis",
                  diagnosis_name(entry->result.diagnosis), "graph", json_text(entry->result.graph),
                  "message", json_text(entry->result.message), "repeat", json_text(command));
    free(command);
    return object;
}

static json_t* json_version(uint32_t major, uint32_t minor) {
    return json_sprintf("%u.%u", major, minor);
}

static json_t* stated_text(const char* text) {
    return json_text(*text ? text : NULL);
}

static json_t* json_texts(const char* const* texts, uint32_t count) {
    json_t* array = json_array();
    for (uint32_t i = 0; i < count; i++) json_array_append_new(array, json_text(texts[i]));
    return array;
}

static json_t* describe_options(const supervisor* run) {
    const conform_settings* settings = run->settings;
    const uint32_t allow = settings->allow;
    return json_pack("{s:b, s:b, s:b, s:b, s:i, s:o, s:o, s:o, s:o, s:I, s:o}", "fast_math",
                     (allow & TN_ALLOW_FAST_MATH) != 0, "fp16", (allow & TN_ALLOW_FP16) != 0,
                     "bf16", (allow & TN_ALLOW_BF16) != 0, "isolate", settings->isolate, "threads",
                     run->plugin.threads, "device", json_text(settings->device), "tuning",
                     json_text(settings->tuning), "cache", json_text(settings->cache),
                     "backend_options", json_texts(settings->options, settings->option_count),
                     "timeout", (json_int_t)run->time_limit, "via", json_text(run->way.via));
}

/// All three are null for a plugin that did not load.
static void add_subject(json_t* report, const plugin_identity* plugin) {
    if (!*plugin->id) {
        json_object_update_new(report, json_pack("{s:n, s:n, s:n}", "plugin", "device", "system"));
        return;
    }
    json_object_set_new(
        report, "plugin",
        json_pack("{s:o, s:o, s:o, s:o, s:o, s:o, s:o}", "id", json_text(plugin->id), "version",
                  stated_text(plugin->version), "description", json_text(plugin->description),
                  "abi", json_version(plugin->abi_major, plugin->abi_minor), "known_abi",
                  json_version(plugin->abi_major, plugin->known_minor), "path",
                  json_text(plugin->path), "sha256", json_text(plugin->sha256)));
    json_object_set_new(report, "device",
                        json_pack("{s:o, s:o, s:b}", "name", json_text(plugin->device), "driver",
                                  json_text(plugin->driver), "software",
                                  (plugin->device_flags & TN_DEVICE_SOFTWARE) != 0));
    json_object_set_new(report, "system",
                        json_pack("{s:o, s:o}", "name", json_text(plugin->system), "machine",
                                  json_text(plugin->machine)));
}

static void add_circumstances(json_t* report, const tally* self) {
    const conform_settings* settings = self->run.settings;
    const plugin_identity* plugin = &self->run.plugin;
    json_t* reasons = tally_partial_reasons(self);
    const bool partial = json_array_size(reasons) > 0;
    char* command = tally_repeat_command(self, NULL);
    json_object_update_new(
        report, json_pack("{s:b, s:b, s:o, s:{s:s, s:o}, s:s, s:o, s:s, s:o, s:o, s:o}", "conforms",
                          !partial && self->all.passed && !self->all.failed, "partial", partial,
                          "partial_reasons", reasons, "tenon", "version", tn_version(), "abi",
                          json_version(TN_ABI_MAJOR, TN_ABI_MINOR), "date", self->date, "seconds",
                          json_measure(self->seconds), "level", level_name(settings->level),
                          "filter", json_text(settings->filter), "options",
                          describe_options(&self->run), "repeat", json_text(command)));
    free(command);
    add_subject(report, plugin);
    json_object_set_new(report, "precisions",
                        json_precisions(plugin->precisions, TN_COUNT(plugin->precisions)));
}

void tally_print_json(const tally* self) {
    json_t* layers = json_object();
    for (size_t i = 0; i < self->layer_count; i++) {
        json_object_set_new(layers, self->layers[i].name, describe_layer(&self->layers[i]));
    }
    json_t* failures = json_array();
    for (size_t i = 0; i < self->case_count; i++) {
        if (self->cases[i].result.outcome != OUTCOME_FAILED) continue;
        json_array_append_new(failures, describe_failure(self, &self->cases[i]));
    }
    json_t* report = describe_counts(&self->all);
    json_object_set_new(report, "backend", json_text(self->run.plugin.id));
    json_object_set_new(report, "seed", json_integer((json_int_t)self->run.settings->seed));
    json_object_set_new(report, "within_one_step",
                        json_boolean(self->run.plugin.flags & TN_BACKEND_WITHIN_ONE_STEP));
    json_object_set_new(
        report, "new_sizes",
        json_pack("{s:i, s:i}", "resized", self->all.resized, "replanned", self->all.replanned));
    if (self->run.settings->bench)
        json_object_set_new(report, "cpu_backend", json_text(self->run.plugin.cpu_id));
    add_circumstances(report, self);
    json_object_set_new(report, "layers", layers);
    json_object_set_new(report, "failures", failures);
    print_json(report);
}
