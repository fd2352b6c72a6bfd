/// The results of `tenon conform`, and the forms in which they are reported.
#ifndef TENON_CLI_CONFORM_TALLY_H
#define TENON_CLI_CONFORM_TALLY_H

#include <conformance/supervisor.h>

/// Seconds. Far above any case's time, even under emulation, but a GPU driver may be compiling.
enum { DEFAULT_TIME_LIMIT = 30 };

typedef struct counts {
    uint32_t passed;
    uint32_t failed;
    uint32_t unsupported;
    uint32_t lowered;  ///< These two are among the passed.
    uint32_t inexact;
    uint32_t resized;  ///< Changes of size, by the path that they took.
    uint32_t replanned;
    uint32_t timed;
    double plugin_ns;  ///< Summed over the timed cases.
    double cpu_ns;
} counts;

typedef struct layer_tally {
    const char* name;
    counts all;
    counts types[TYPE_COUNT];
    bool ops[TN_OP_CUSTOM];  ///< Those that its cases consist of.
} layer_tally;

typedef struct tallied_case {
    const test_case* test;
    case_result result;
} tallied_case;

/// Start from zero, and set `run`.
typedef struct tally {
    supervisor run;
    counts all;
    size_t layer_count;
    layer_tally* layers;
    size_t case_count;
    tallied_case* cases;
} tally;

void tally_add(tally* self, const test_case* test, const case_result* result);
void tally_release(tally* self);

/// The shell command that runs `test` alone, as this run did. The caller frees it.
char* tally_repeat_command(const tally* self, const test_case* test);

/// The coverage table, any timings, the failures and a summary, on standard output.
void tally_print_text(const tally* self);
void tally_print_json(const tally* self);
void tally_write_junit(const tally* self, FILE* file);

#endif
