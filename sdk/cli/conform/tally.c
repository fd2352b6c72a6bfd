#include "tally.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/allocation.h"
#include "base/json.h"

const type_column type_columns[COLUMN_COUNT] = {
    {"f32", F32},        {"f16", F16},   {"bf16", BF16}, {"f64", F64},      {"qu8", QU8},
    {"qi8", QI8 | QI8C}, {"qi16", QI16}, {"qu16", QU16}, {"int", INTEGERS}, {"bool", BOOL},
};

static void count(counts* sums, const case_result* result) {
    const bool passed = result->outcome == OUTCOME_PASSED;
    sums->passed += passed;
    sums->failed += result->outcome == OUTCOME_FAILED;
    sums->unsupported += result->outcome == OUTCOME_UNSUPPORTED;
    sums->lowered += passed && result->lowered;
    sums->inexact += passed && result->inexact;
    sums->relaxed += passed && result->relaxed;
    sums->idle += passed && result->idle;
    sums->resized += result->resized;
    sums->replanned += result->replanned;
    if (!passed || !(result->plugin_ns > 0 && result->cpu_ns > 0)) return;
    sums->timed++;
    sums->plugin_ns += result->plugin_ns;
    sums->cpu_ns += result->cpu_ns;
}

/// Loading is part of every run, and no case of its own.
static bool is_in_catalogue(const tally* self, const test_case* test) {
    const catalogue* cases = self->run.cases;
    return (uintptr_t)test - (uintptr_t)cases->cases < cases->count * sizeof *test;
}

void tally_add(tally* self, const test_case* test, const case_result* result) {
    self->finished += is_in_catalogue(self, test);
    self->omitted += result->outcome == OUTCOME_OMITTED;
    if (result->outcome == OUTCOME_OMITTED) return;
    // One more than the catalogue has, for a plugin that does not load.
    if (!self->cases) self->cases = allocate(self->run.cases->count + 1, sizeof *self->cases);
    self->cases[self->case_count++] = (tallied_case){test, *result};

    // Cases arrive layer by layer.
    if (!self->layer_count || strcmp(self->layers[self->layer_count - 1].name, test->layer) != 0) {
        self->layers = reallocate(self->layers, self->layer_count + 1, sizeof *self->layers);
        self->layers[self->layer_count++] = (layer_tally){.name = test->layer};
    }
    layer_tally* layer = &self->layers[self->layer_count - 1];
    count(&self->all, result);
    count(&layer->all, result);
    if (test->type < TYPE_COUNT) count(&layer->types[test->type], result);
    for (size_t i = 0; i < COLUMN_COUNT; i++) {
        if (case_type_in(test->type, type_columns[i].types)) count(&layer->columns[i], result);
    }
    if (result->op > 0 && result->op < TN_OP_CUSTOM) layer->ops[result->op] = true;
}

void tally_release(tally* self) {
    free(self->layers);
    free(self->cases);
}

/// Appends `option`, if any, and `value` as one word of the shell; nothing if `value` is NULL.
static void append_word(char** command, const char* option, const char* value) {
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=./:,";
    if (!value) return;
    const bool quoted = !*value || value[strspn(value, plain)];
    char* word = allocate(strlen(value) + 1, sizeof "'\\''");
    char* end = word;
    for (; *value; value++) {
        *end++ = *value;
        if (*value == '\'') end = stpcpy(end, "\\''");
    }
    const char* quote = quoted ? "'" : "";
    char* longer =
        format_text("%s %s%s%s%s%s", *command, option, *option ? " " : "", quote, word, quote);
    free(word);
    free(*command);
    *command = longer;
}

static void append_number(char** command, const char* option, uint64_t value) {
    char text[24];
    snprintf(text, sizeof text, "%" PRIu64, value);
    append_word(command, option, text);
}

/// Appends it as it was given, if it was.
static void append_option(char** command, const cli_option* option) {
    char* name = format_text("--%s", option->name);
    if (option->flag && *option->flag) append_word(command, "", name);
    if (option->text) append_word(command, name, *option->text);
    if (option->count && *option->count) append_number(command, name, *option->count);
    for (uint32_t i = 0; option->list && i < option->list->count; i++)
        append_word(command, name, option->list->items[i]);
    free(name);
}

char* tally_option_words(const tally* self) {
    const conform_settings* settings = self->run.settings;
    char* command = allocate(1, 1);
    append_word(&command, "--device", settings->device);
    if (settings->threads) append_number(&command, "--threads", settings->threads);
    if (settings->allow & TN_ALLOW_FAST_MATH) append_word(&command, "", "--fast-math");
    if (settings->allow & TN_ALLOW_FP16) append_word(&command, "", "--fp16");
    if (settings->allow & TN_ALLOW_BF16) append_word(&command, "", "--bf16");
    if (settings->isolate) append_word(&command, "", "--isolate");
    append_word(&command, "--tuning", settings->tuning);
    append_word(&command, "--cache", settings->cache);
    for (uint32_t i = 0; i < settings->option_count; i++)
        append_word(&command, "--option", settings->options[i]);
    for (uint32_t i = 0; i < settings->plugin_path_count; i++) {
        append_word(&command, "--plugin", settings->plugin_paths[i]);
    }
    return command;
}

char* tally_repeat_command(const tally* self, const test_case* test) {
    const conform_settings* settings = self->run.settings;
    char* command = format_text("tenon conform");
    append_word(&command, "", settings->plugin);
    const char* replayed = self->model_options ? NULL : settings->reproducer;
    const bool is_alone = test && is_in_catalogue(self, test) && !replayed;
    for (size_t i = 0; self->model_options && i < self->model_option_count; i++)
        append_option(&command, &self->model_options[i]);
    append_word(&command, "--filter", is_alone ? test->name : settings->filter);
    append_word(&command, "--case", replayed);
    if (!replayed) append_number(&command, "--seed", settings->seed);
    if (settings->level != LEVEL_STANDARD)
        append_word(&command, "--level", level_name(settings->level));
    char* options = tally_option_words(self);
    char* whole = format_text("%s%s", command, options);
    free(options);
    free(command);
    if (self->run.time_limit != DEFAULT_TIME_LIMIT)
        append_number(&whole, "--timeout", (uint64_t)self->run.time_limit);
    append_word(&whole, "--via", self->run.way.via);
    if (strcmp(self->run.way.host, DEFAULT_REMOTE_HOST) != 0)
        append_word(&whole, "--remote-host", self->run.way.host);
    return whole;
}

const char* tally_plugin_name(const tally* self) {
    return *self->run.plugin.id ? self->run.plugin.id : self->run.settings->plugin;
}

TN_PRINTF(2) static void add_sentence(json_t* sentences, const char* format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char* text = format_text_list(format, arguments);
    va_end(arguments);
    json_array_append_new(sentences, json_text(text));
    free(text);
}

json_t* tally_partial_reasons(const tally* self) {
    const conform_settings* settings = self->run.settings;
    json_t* reasons = json_array();
    if (self->model_options) {
        add_sentence(reasons, "It ran cases from the model %s in place of the suite.",
                     *self->model_options->text);
    } else if (settings->reproducer) {
        add_sentence(reasons, "It replayed one reproducer in place of the suite.");
    } else if (settings->level < LEVEL_STANDARD) {
        add_sentence(reasons, "The %s level leaves out cases of the standard one.",
                     level_name(settings->level));
    }
    if (self->selected < self->run.cases->count) {
        add_sentence(reasons, "The filter %s selected %zu of %zu cases.", settings->filter,
                     self->selected, self->run.cases->count);
    }
    if (self->finished < self->selected) {
        const bool has_loaded = *self->run.plugin.id;
        const char* usual = has_loaded && self->run.fails_fast
                                ? "--fail-fast stopped it at the first failure."
                                : "the plugin did not load.";
        add_sentence(reasons, "It ended after %zu of %zu cases: %s", self->finished, self->selected,
                     self->stop_reason ? self->stop_reason : usual);
    }
    return reasons;
}
