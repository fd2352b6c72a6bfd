/// What became of a case.
#ifndef TENON_CONFORMANCE_RESULT_H
#define TENON_CONFORMANCE_RESULT_H

#include <tenon/ops.h>

typedef enum outcome {
    OUTCOME_OMITTED,  ///< A case that does not apply to the plugin. It is counted nowhere.
    OUTCOME_PASSED,
    OUTCOME_FAILED,
    OUTCOME_UNSUPPORTED,
} outcome;

/// The kinds of failure, and their names in reports.
#define DIAGNOSES(ROW)                             \
    ROW(WRONG_VALUE, "wrong value")                \
    ROW(WRONG_ROUNDING, "wrong rounding")          \
    ROW(WRONG_NONFINITE, "wrong NaN or infinity")  \
    ROW(UNWRITTEN_OUTPUT, "unwritten output")      \
    ROW(OVERRUN, "overrun")                        \
    ROW(CHANGED_INPUT, "changed input")            \
    ROW(FALSE_CLAIM, "false claim of support")     \
    ROW(FAILED_RUN, "failed run")                  \
    ROW(LEAK, "leak")                              \
    ROW(CRASH, "crash")                            \
    ROW(HANG, "hang")                              \
    ROW(WRONG_SIZE, "wrong struct size")           \
    ROW(MISSING_REASON, "missing reason")          \
    ROW(NOT_REPEATABLE, "not repeatable")          \
    ROW(STALE_BINDING, "stale binding")            \
    ROW(STALE_SIZE, "stale size")                  \
    ROW(STALE_WEIGHTS, "stale weights")            \
    ROW(STALE_SCRATCH, "stale scratch")            \
    ROW(ALIASING, "aliasing")                      \
    ROW(FLOAT_MODE, "changed floating-point mode") \
    ROW(SHARED_STATE, "shared state")              \
    ROW(THREAD_DEPENDENCE, "thread dependence")    \
    ROW(MISSING_SYNC, "missing sync")              \
    ROW(BROKEN_CONTRACT, "broken contract")        \
    ROW(NO_REFERENCE, "no reference")

#define DIAGNOSIS_ENUM(id, name) id,
typedef enum diagnosis { DIAGNOSES(DIAGNOSIS_ENUM) DIAGNOSIS_COUNT } diagnosis;

const char* diagnosis_name(diagnosis kind);

typedef struct case_result {
    outcome outcome;
    diagnosis diagnosis;
    tn_op op;            ///< Of a case with one node; otherwise 0.
    bool lowered;        ///< The plugin declined a node, and ran its lowering.
    bool idle;           ///< The core needed no workload of the plugin.
    bool inexact;        ///< A quantized result used the allowance of one step.
    bool relaxed;        ///< The plugin's declared precision widened the tolerance.
    uint32_t resized;    ///< Changes of size that the plugin's workloads took by `resize`.
    uint32_t replanned;  ///< Those for which the core made new workloads.
    double seconds;
    double plugin_ns;  ///< With `--bench`: one run on the plugin, and one on the CPU backend.
    double cpu_ns;
    char graph[640];
    char message[640];  ///< What went wrong, or why the plugin declined.
} case_result;

/// Marks `result` as failed, unless it is already. Returns false, for `return result_fail(...)`.
TN_PRINTF(3) bool result_fail(case_result* result, diagnosis kind, const char* format, ...);

/// Says under what circumstances the failure in `result` came about. Returns false.
TN_PRINTF(2) bool result_explain(case_result* result, const char* format, ...);

/// Child: tells the parent what is known of the current case so far, which restarts the time
/// limit. Safe in a signal handler.
void report_progress(const case_result* result);

/// Child: ends the process, which fails the current case.
_Noreturn void give_up(const char* reason);
/// Child: zeroed memory.
__attribute__((returns_nonnull)) void* must_allocate(size_t bytes);

/// Seconds on a monotonic clock.
double monotonic_seconds(void);

#endif
