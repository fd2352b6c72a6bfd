/// The report for CI servers: a JUnit suite for each layer.
#include <stdlib.h>

#include "base/allocation.h"
#include "base/markup.h"
#include "tally.h"

static void write_attribute(FILE* file, const char* name, const char* value) {
    fprintf(file, " %s=\"", name);
    print_markup(value, file);
    fputc('"', file);
}

static void write_opening(FILE* file, const char* tag, const char* name, const counts* sums) {
    fprintf(file, "<%s", tag);
    write_attribute(file, "name", name);
    fprintf(file, " tests=\"%u\" failures=\"%u\" errors=\"0\" skipped=\"%u\">\n",
            counts_total(sums), sums->failed, sums->unsupported);
}

static void write_failure(const tally* self, const tallied_case* entry, FILE* file) {
    char* command = tally_repeat_command(self, entry->test);
    char* body = format_text("%s\n%s\n%s", entry->result.graph, entry->result.message, command);
    fputs("<failure", file);
    write_attribute(file, "type", diagnosis_name(entry->result.diagnosis));
    write_attribute(file, "message", entry->result.message);
    fputc('>', file);
    print_markup(body, file);
    fputs("</failure>", file);
    free(body);
    free(command);
}

static void write_case(const tally* self, const tallied_case* entry, FILE* file) {
    fputs("<testcase", file);
    write_attribute(file, "classname", entry->test->layer);
    write_attribute(file, "name", entry->test->name);
    fprintf(file, " time=\"%.6f\">", entry->result.seconds);
    if (entry->result.outcome == OUTCOME_FAILED) {
        write_failure(self, entry, file);
    } else if (entry->result.outcome == OUTCOME_UNSUPPORTED) {
        fputs("<skipped", file);
        write_attribute(file, "message", entry->result.message);
        fputs("/>", file);
    } else if (entry->result.lowered) {
        fputs("<system-out>passed through lowering</system-out>", file);
    }
    fputs("</testcase>\n", file);
}

void tally_write_junit(const tally* self, FILE* file) {
    fputs("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n", file);
    write_opening(file, "testsuites", self->run.settings->plugin, &self->all);
    const tallied_case* entry = self->cases;
    for (size_t i = 0; i < self->layer_count; i++) {
        const counts* sums = &self->layers[i].all;
        write_opening(file, "testsuite", self->layers[i].name, sums);
        for (uint32_t left = counts_total(sums); left > 0; left--) {
            write_case(self, entry++, file);
        }
        fputs("</testsuite>\n", file);
    }
    fputs("</testsuites>\n", file);
}
