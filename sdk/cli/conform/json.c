/// The report for programs.
#include <stdlib.h>

#include "base/json.h"
#include "tally.h"

static json_t* describe_counts(const counts* sums) {
    json_t* object = json_pack("{s:i, s:i, s:i, s:i, s:i}", "passed", sums->passed, "failed",
                               sums->failed, "unsupported", sums->unsupported, "lowered",
                               sums->lowered, "inexact", sums->inexact);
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
        if (!sums->passed && !sums->failed && !sums->unsupported) continue;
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
    json_object_set_new(report, "backend", json_text(self->run.plugin_id));
    json_object_set_new(report, "seed", json_integer((json_int_t)self->run.settings->seed));
    json_object_set_new(report, "within_one_step",
                        json_boolean(self->run.backend_flags & TN_BACKEND_WITHIN_ONE_STEP));
    json_object_set_new(
        report, "new_sizes",
        json_pack("{s:i, s:i}", "resized", self->all.resized, "replanned", self->all.replanned));
    if (self->run.settings->bench)
        json_object_set_new(report, "cpu_backend", json_text(self->run.cpu_id));
    json_object_set_new(report, "layers", layers);
    json_object_set_new(report, "failures", failures);
    print_json(report);
}
