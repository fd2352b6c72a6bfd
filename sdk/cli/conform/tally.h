/// The results of `tenon conform`, and the forms in which they are reported.
#ifndef TENON_CLI_CONFORM_TALLY_H
#define TENON_CLI_CONFORM_TALLY_H

#include <conformance/supervisor.h>
#include <jansson.h>

#include "arguments.h"

/// Seconds. Far above any case's time, even under emulation, but a GPU driver may be compiling.
enum { DEFAULT_TIME_LIMIT = 30 };

#define DEFAULT_REMOTE_HOST "tenon-host"

typedef struct counts {
    uint32_t passed;
    uint32_t failed;
    uint32_t unsupported;
    uint32_t lowered;  ///< These four are among the passed.
    uint32_t inexact;
    uint32_t relaxed;
    uint32_t idle;
    uint32_t resized;  ///< Changes of size, by the path that they took.
    uint32_t replanned;
    uint32_t timed;
    double plugin_ns;  ///< Summed over the timed cases.
    double cpu_ns;
} counts;

static inline uint32_t counts_total(const counts* sums) {
    return sums->passed + sums->failed + sums->unsupported;
}

/// The types that share a column of a table.
typedef struct type_column {
    const char* title;
    uint32_t types;
} type_column;
enum { COLUMN_COUNT = 10 };
extern const type_column type_columns[COLUMN_COUNT];

typedef struct layer_tally {
    const char* name;
    counts all;
    counts types[TYPE_COUNT];
    counts columns[COLUMN_COUNT];
    bool ops[TN_OP_CUSTOM];  ///< Those that its cases consist of.
} layer_tally;

typedef struct tallied_case {
    const test_case* test;
    case_result result;
} tallied_case;

/// Start from zero, and set the first part.
typedef struct tally {
    supervisor run;
    size_t selected;  ///< Cases that the filter lets through.
    char date[32];    ///< Of the start, as in "2026-03-01T12:00:00Z".
    double seconds;
    const cli_option* model_options;  ///< If the cases are a model's: `--model`, and those for it.
    size_t model_option_count;
    const char* stop_reason;  ///< Why the run ended early, if that is known.

    size_t finished;  ///< Of the selected cases, including those that do not apply.
    size_t omitted;   ///< Those that do not apply.
    counts all;
    size_t layer_count;
    layer_tally* layers;
    size_t case_count;
    tallied_case* cases;
} tally;

void tally_add(tally* self, const test_case* test, const case_result* result);
void tally_release(tally* self);

/// The plugin's id; or what the user called it, if it did not load.
const char* tally_plugin_name(const tally* self);

/// The shell command that runs `test` alone as this run did, or all of the run if `test` is NULL.
/// The caller frees it.
char* tally_repeat_command(const tally* self, const test_case* test);
/// Its options for the backend, each after a space. The caller frees them.
char* tally_option_words(const tally* self);

/// A sentence for each way in which the run falls short of the standard suite.
json_t* tally_partial_reasons(const tally* self);

/// The coverage table, any timings, the failures and a summary, on standard output.
void tally_print_text(const tally* self);
void tally_print_json(const tally* self);
void tally_write_junit(const tally* self, FILE* file);
void tally_write_page(const tally* self, FILE* file);

#endif
