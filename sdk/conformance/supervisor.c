#include "supervisor.h"

#include <common/spawn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

_Static_assert(sizeof(record) <= PIPE_BUF, "a record must cross the pipe in one piece");

typedef struct child {
    pid_t pid;
    int channel;
} child;

typedef struct supervision {
    supervisor* owner;
    size_t next;  ///< The index of the case whose result is due.
    double time_limit;
    double slowest;  ///< The longest wait for a record that came.
} supervision;

static tn_status find_host(char path[static PATH_MAX], tn_message* why) {
    static const char name[] = "tenon-host";
    const ssize_t length = readlink("/proc/self/exe", path, PATH_MAX - sizeof name);
    if (length < 0)
        return tn_fail(why, TN_IO_ERROR, "cannot find this program's folder: %s.", strerror(errno));
    path[length] = '\0';
    memcpy(strrchr(path, '/') + 1, name, sizeof name);
    if (access(path, X_OK) == 0) return TN_OK;
    return tn_fail(why, TN_NOT_FOUND, "cannot run %s: %s. It is built and installed with tenon.",
                   path, strerror(errno));
}

static tn_status spawn(const char* host, const char* const* arguments, child* out_child,
                       tn_message* why) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return tn_fail(why, TN_IO_ERROR, "cannot start %s: %s", host, strerror(errno));
    // What a plugin prints must not get into the report.
    const spawn_options options = {
        .files = {{STDERR_FILENO, STDOUT_FILENO}, {ends[1], RECORD_CHANNEL}}, .file_count = 2};
    const tn_status status = spawn_host(host, "conform", arguments, &options, &out_child->pid, why);
    close(ends[1]);
    if (status != TN_OK) close(ends[0]);
    out_child->channel = ends[0];
    return status;
}

static tn_status child_start(const supervision* run, child* out_child, tn_message* why) {
    char host[PATH_MAX];
    TN_TRY(find_host(host, why));
    const char** arguments = settings_to_arguments(run->owner->settings, run->next);
    if (!arguments) return tn_fail(why, TN_NO_MEMORY, "out of memory");
    const tn_status status = spawn(host, arguments, out_child, why);
    free(arguments);
    if (status != TN_OK) tn_message_append(why, ".");
    return status;
}

/// Returns its wait status.
static int child_stop(child* process) {
    int status = 0;
    kill(process->pid, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(process->pid, &status, 0));
    close(process->channel);
    return status;
}

typedef enum arrival { ARRIVED, ENDED, TIMED_OUT } arrival;

static arrival receive(supervision* run, const child* process, record* out_record) {
    const double start = monotonic_seconds();
    struct pollfd channel = {.fd = process->channel, .events = POLLIN};
    if (TEMP_FAILURE_RETRY(poll(&channel, 1, (int)fmin(run->time_limit * 1e3, INT_MAX))) == 0)
        return TIMED_OUT;
    const ssize_t size = TEMP_FAILURE_RETRY(read(process->channel, out_record, sizeof *out_record));
    case_result* result = &out_record->result;
    // The child's memory is at the plugin's mercy.
    if (size != sizeof *out_record || result->outcome > OUTCOME_UNSUPPORTED ||
        result->diagnosis >= DIAGNOSIS_COUNT) {
        return ENDED;
    }
    result->graph[sizeof result->graph - 1] = '\0';
    result->message[sizeof result->message - 1] = '\0';
    run->slowest = fmax(run->slowest, monotonic_seconds() - start);
    return ARRIVED;
}

/// Stops a child that has fallen silent, and says in `result` what happened to it.
static void record_loss(supervision* run, child* process, arrival how, case_result* result) {
    const int status = child_stop(process);
    if (how == TIMED_OUT) {
        result_fail(result, HANG, "no result within %.3g seconds", run->time_limit);
        result->seconds = run->time_limit;
        // A kernel that hangs once will hang in hundreds of cases, and the run has failed anyway.
        run->time_limit = fmin(run->time_limit, fmax(1, 10 * run->slowest));
    } else if (WIFSIGNALED(status)) {
        result_fail(result, CRASH, "the process was killed by signal %d (%s)", WTERMSIG(status),
                    strsignal(WTERMSIG(status)));
    } else {
        result_fail(result, CRASH, "the process exited with status %d", WEXITSTATUS(status));
    }
}

/// Moves on to the first selected case from `next`; false if there is none.
static bool find_next_case(supervision* run) {
    const catalogue* cases = run->owner->cases;
    while (run->next < cases->count &&
           !case_matches(&cases->cases[run->next], run->owner->settings->filter)) {
        run->next++;
    }
    return run->next < cases->count;
}

/// Takes results until the cases or the child come to an end. The child is gone afterwards.
static void collect(supervision* run, child* process) {
    supervisor* owner = run->owner;
    case_result known = {0};
    record message;
    while (find_next_case(run)) {
        const arrival how = receive(run, process, &message);
        if (how == ARRIVED) known = message.result;
        if (how == ARRIVED && message.kind == RECORD_PROGRESS) continue;
        if (how != ARRIVED) record_loss(run, process, how, &known);
        owner->report(owner, &owner->cases->cases[run->next++], &known);
        if (how != ARRIVED) return;
        // After an overrun, nothing in that process can be trusted.
        if (known.outcome == OUTCOME_FAILED && known.diagnosis == OVERRUN) break;
        known = (case_result){0};
    }
    // After the last case it gets the time to unload, so that a sanitizer or profiler can report.
    if (!find_next_case(run)) receive(run, process, &message);
    child_stop(process);
}

static tn_status run_child(supervision* run, tn_message* why) {
    static const test_case load = {
        .name = CONTRACT_LAYER "/load", .layer = CONTRACT_LAYER, .type = TYPE_COUNT};
    supervisor* owner = run->owner;
    child process = {0};
    TN_TRY(child_start(run, &process, why));
    record greeting;
    const arrival how = receive(run, &process, &greeting);
    if (how != ARRIVED) {
        case_result result = {.graph = "loading the plugin and opening its device"};
        record_loss(run, &process, how, &result);
        owner->report(owner, &load, &result);
        run->next = owner->cases->count;
        return TN_OK;
    }
    if (greeting.kind != RECORD_READY) {
        child_stop(&process);
        return tn_fail(why, TN_INVALID, "%s", greeting.result.message);
    }
    snprintf(owner->plugin_id, sizeof owner->plugin_id, "%s", greeting.result.graph);
    snprintf(owner->cpu_id, sizeof owner->cpu_id, "%s", greeting.result.message);
    owner->backend_flags = greeting.backend_flags;
    collect(run, &process);
    return TN_OK;
}

tn_status supervisor_run(supervisor* self, tn_message* why) {
    supervision run = {.owner = self, .time_limit = self->time_limit};
    while (find_next_case(&run)) TN_TRY(run_child(&run, why));
    return TN_OK;
}
