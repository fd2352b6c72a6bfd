/// The report for a reader at a terminal.
#include <stdlib.h>

#include "base/report.h"
#include "tally.h"

/// A fault shows in many cases of a layer, and the first few say it all.
enum { FAILURES_SHOWN_PER_LAYER = 3 };

static const char* coverage_word(const counts* sums) {
    if (sums->failed) return "FAIL";
    if (!sums->passed) return sums->unsupported ? "-" : "";
    if (sums->unsupported) return "part";
    return sums->lowered ? "low" : "ok";
}

/// The types that share a column of the table.
static const struct {
    const char* title;
    uint32_t types;
} columns[] = {
    {"f32", F32},        {"f16", F16},   {"bf16", BF16}, {"f64", F64},      {"qu8", QU8},
    {"qi8", QI8 | QI8C}, {"qi16", QI16}, {"qu16", QU16}, {"int", INTEGERS}, {"bool", BOOL},
};

static void print_layer(const layer_tally* layer) {
    const counts* all = &layer->all;
    printf("%-28s %6u %7u %6u %11u ", layer->name, all->passed, all->lowered, all->failed,
           all->unsupported);
    for (size_t i = 0; i < TN_COUNT(columns); i++) {
        counts sums = {0};
        for (case_type type = 0; type < TYPE_COUNT; type++) {
            if (!case_type_in(type, columns[i].types)) continue;
            sums.passed += layer->types[type].passed;
            sums.failed += layer->types[type].failed;
            sums.unsupported += layer->types[type].unsupported;
            sums.lowered += layer->types[type].lowered;
        }
        printf(" %4s", coverage_word(&sums));
    }
    putchar('\n');
}

static void print_coverage(const tally* self) {
    printf("%-28s %6s %7s %6s %11s ", "layer", "passed", "lowered", "failed", "unsupported");
    for (size_t i = 0; i < TN_COUNT(columns); i++) printf(" %4s", columns[i].title);
    putchar('\n');
    for (size_t i = 0; i < self->layer_count; i++) print_layer(&self->layers[i]);
    puts(
        "\nok: all passed. low: all passed, some through lowering. part: some unsupported. -: all "
        "unsupported.");
}

static void print_timings(const tally* self) {
    putchar('\n');
    print_line(stdout, "%-28s %-4s %5s %12s %12s %6s", "microseconds, summed", "type", "cases",
               self->run.plugin_id, self->run.cpu_id, "ratio");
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
        printf("\n%u more failures are not shown; --json and --junit list them all.\n", hidden);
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

void tally_print_text(const tally* self) {
    const counts* all = &self->all;
    if (!self->run.settings->reproducer) print_coverage(self);
    if (all->timed) print_timings(self);
    print_reasons(self);
    print_failures(self);
    putchar('\n');
    if (all->resized || all->replanned) {
        printf("Changes of size: %u taken by the workloads' resize, %u by new workloads.\n",
               all->resized, all->replanned);
    }
    print_line(stdout, "%s: %u passed (%u through lowering), %u failed, %u unsupported",
               *self->run.plugin_id ? self->run.plugin_id : self->run.settings->plugin, all->passed,
               all->lowered, all->failed, all->unsupported);
    const bool declared = self->run.backend_flags & TN_BACKEND_WITHIN_ONE_STEP;
    if (declared || all->inexact) {
        printf("%s%u quantized cases were within their allowance, but not bit for bit.\n",
               declared ? "The plugin declares results within one step. " : "", all->inexact);
    }
}
