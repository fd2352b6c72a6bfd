/// The report for a reader at a terminal.
#include <stdlib.h>

#include "base/report.h"
#include "precisions.h"
#include "tally.h"

/// A fault shows in many cases of a layer, and the first few say it all.
enum { FAILURES_SHOWN_PER_LAYER = 3 };

static const char* coverage_word(const counts* sums) {
    if (sums->failed) return "FAIL";
    if (!sums->passed) return sums->unsupported ? "-" : "";
    if (sums->unsupported) return "part";
    return sums->lowered ? "low" : "ok";
}

static void print_layer(const layer_tally* layer) {
    const counts* all = &layer->all;
    printf("%-28s %6u %7u %6u %11u ", layer->name, all->passed, all->lowered, all->failed,
           all->unsupported);
    for (size_t i = 0; i < COLUMN_COUNT; i++) printf(" %4s", coverage_word(&layer->columns[i]));
    putchar('\n');
}

static void print_coverage(const tally* self) {
    printf("%-28s %6s %7s %6s %11s ", "layer", "passed", "lowered", "failed", "unsupported");
    for (size_t i = 0; i < COLUMN_COUNT; i++) printf(" %4s", type_columns[i].title);
    putchar('\n');
    for (size_t i = 0; i < self->layer_count; i++) print_layer(&self->layers[i]);
    puts(
        "\nok: all passed. low: all passed, some through lowering. part: some unsupported. -: all "
        "unsupported.");
}

static void print_timings(const tally* self) {
    putchar('\n');
    print_line(stdout, "%-28s %-4s %5s %12s %12s %6s", "microseconds, summed", "type", "cases",
               self->run.plugin.id, self->run.plugin.cpu_id, "ratio");
    for (size_t i = 0; i < self->layer_count; i++) {
        for (case_type type = 0; type < TYPE_COUNT; type++) {
            const counts* sums = &self->layers[i].types[type];
            if (!sums->timed) continue;
            printf("%-28s %-4s %5u %12.1f %12.1f %6.2f\n", self->layers[i].name,
                   case_type_name(type), sums->timed, sums->plugin_ns / 1e3, sums->cpu_ns / 1e3,
                   sums->plugin_ns / sums->cpu_ns);
        }
    }
}

static void print_failures(const tally* self) {
    const char* layer = "";
    uint32_t in_layer = 0;
    uint32_t hidden = 0;
    for (size_t i = 0; i < self->case_count; i++) {
        const tallied_case* entry = &self->cases[i];
        if (entry->result.outcome != OUTCOME_FAILED) continue;
        in_layer = strcmp(layer, entry->test->layer) == 0 ? in_layer + 1 : 1;
        layer = entry->test->layer;
        if (in_layer > FAILURES_SHOWN_PER_LAYER) {
            hidden++;
            continue;
        }
        char* command = tally_repeat_command(self, entry->test);
        printf("\nFAILED %s: %s\n", entry->test->name, diagnosis_name(entry->result.diagnosis));
        if (*entry->result.graph) print_field("case:", entry->result.graph);
        print_field("found:", entry->result.message);
        print_field("repeat:", command);
        free(command);
    }
    if (hidden)
        printf("\n%u more failures are not shown; --json, --html and --junit list them all.\n",
               hidden);
}

/// Where a filter leaves a few cases, the author wants to know why they were declined.
static void print_reasons(const tally* self) {
    if (self->all.unsupported > FAILURES_SHOWN_PER_LAYER) return;
    for (size_t i = 0; i < self->case_count; i++) {
        const tallied_case* entry = &self->cases[i];
        if (entry->result.outcome != OUTCOME_UNSUPPORTED) continue;
        printf("\nUNSUPPORTED %s\n", entry->test->name);
        print_field("case:", entry->result.graph);
        print_field("reason:", entry->result.message);
    }
}

static void print_declarations(const tally* self) {
    const plugin_identity* plugin = &self->run.plugin;
    json_t* entries = json_precisions(plugin->precisions, TN_COUNT(plugin->precisions));
    print_precisions(entries, "Declared precision of ");
    if (json_array_size(entries))
        printf("%u cases passed with tolerances that were derived from that.\n", self->all.relaxed);
    json_decref(entries);
}

static void print_partial_reasons(const tally* self) {
    json_t* reasons = tally_partial_reasons(self);
    for (size_t i = 0; i < json_array_size(reasons); i++)
        print_line(stdout, "Partial run. %s", json_string_value(json_array_get(reasons, i)));
    json_decref(reasons);
}

void tally_print_text(const tally* self) {
    const counts* all = &self->all;
    const bool is_one_case = self->run.settings->reproducer && !self->model_options;
    if (!is_one_case) print_coverage(self);
    if (all->timed) print_timings(self);
    print_reasons(self);
    print_failures(self);
    putchar('\n');
    if (all->resized || all->replanned) {
        printf("Changes of size: %u taken by the workloads' resize, %u by new workloads.\n",
               all->resized, all->replanned);
    }
    if (self->omitted) printf("Cases that did not apply to this plugin: %zu.\n", self->omitted);
    print_declarations(self);
    if (!is_one_case) print_partial_reasons(self);
    print_line(stdout, "%s: %u passed (%u through lowering), %u failed, %u unsupported",
               tally_plugin_name(self), all->passed, all->lowered, all->failed, all->unsupported);
    const bool declared = self->run.plugin.flags & TN_BACKEND_WITHIN_ONE_STEP;
    if (declared || all->inexact) {
        printf("%s%u quantized cases were within their allowance, but not bit for bit.\n",
               declared ? "The plugin declares results within one step. " : "", all->inexact);
    }
}
