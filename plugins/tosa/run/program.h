/// Finding and running the TOSA reference model.
#ifndef TOSA_RUN_PROGRAM_H
#define TOSA_RUN_PROGRAM_H

#include <limits.h>
#include <tenon/plugin.h>

#define TOSA_PROGRAM "tosa_reference_model"
#define TOSA_NO_PROGRAM                                                                     \
    TOSA_PROGRAM                                                                            \
    " is not on PATH. Install it with `pipx install tosa-tools`, or name it with --option " \
    "tosa.program=FILE"

typedef struct tosa_path {
    char text[PATH_MAX];
} tosa_path;

typedef struct tosa_program {
    tosa_path path;     ///< Empty if there is none: files can then be kept, but not run.
    int64_t timeout_s;  ///< Of one run; 0 for no limit.
} tosa_program;

/// The absolute path of the program: `given`, or else the one on PATH. It starts nothing. A
/// wrong `given` is `TN_INVALID`, and none on PATH is `TN_NOT_FOUND`.
tn_status tosa_find_program(const char* given, tosa_path* out_program, tn_message* why);

/// pip installs a Python launcher, which takes far longer to start than most graphs take to run.
/// If `program` is that, it becomes the executable that the launcher would start.
void tosa_skip_launcher(tosa_path* program);

/// Runs `program` on the test descriptor at that path, and waits for it. It is
/// killed, with its children, if the execution is cancelled, its time is up, or this process ends.
tn_status tosa_run_program(const tosa_program* program, const char* descriptor,
                           const tn_execution* execution, tn_message* why);

#endif
