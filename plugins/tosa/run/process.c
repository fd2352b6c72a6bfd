#include <common/spawn.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "run/program.h"

/// The start of what the program prints, which is where it names its first complaint.
typedef struct transcript {
    char text[4096];
    size_t size;
} transcript;

/// What the program, or a launcher for it, needs of the caller's environment.
static const char* const inherited[] = {"PATH=", "HOME=", "LD_LIBRARY_PATH=", "PYTHONPATH="};

typedef struct environment {
    char threads[32];
    char* variables[TN_COUNT(inherited) + 3];
} environment;

static void describe_environment(environment* out, uint32_t thread_count) {
    snprintf(out->threads, sizeof out->threads, "OMP_NUM_THREADS=%u", thread_count);
    size_t count = 0;
    out->variables[count++] = out->threads;
    // Otherwise it starts a debugger on itself when it fails.
    out->variables[count++] = "TOSA_MODEL_NO_BACKTRACE=1";
    for (size_t i = 0; i < TN_COUNT(inherited); i++) {
        char** each = environ;
        while (each && *each && strncmp(*each, inherited[i], strlen(inherited[i])) != 0) each++;
        if (each && *each) out->variables[count++] = *each;
    }
    out->variables[count] = NULL;
}

/// The child gets no file of ours but `input` and `output`, and a process group, so that what a
/// launcher starts can be killed with it. Returns an error number.
static int spawn(const char* const* arguments, char* const* variables, int input, int output,
                 pid_t* out_child) {
    const spawn_options options = {
        .environment = variables,
        .files = {{input, STDIN_FILENO}, {output, STDOUT_FILENO}, {output, STDERR_FILENO}},
        .file_count = 3,
        .closes_other_files = true,
        .leads_group = true,
    };
    return spawn_process(arguments, &options, out_child);
}

/// Has the kernel kill the child's group when the other end of the pipe `input` closes, which it
/// does however this process ends. PR_SET_PDEATHSIG would miss what a launcher starts.
static bool tie_to_pipe(pid_t child, int input) {
    return fcntl(input, F_SETOWN, -child) == 0 && fcntl(input, F_SETSIG, SIGKILL) == 0 &&
           fcntl(input, F_SETFL, O_NONBLOCK | O_ASYNC) == 0;
}

static void stop(pid_t child) {
    kill(-child, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
}

static double monotonic_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

/// Waits a moment for output, and returns whether there was any. At its end, `pipe->fd` becomes -1.
static bool listen_to(struct pollfd* pipe, transcript* said, int milliseconds) {
    if (poll(pipe, 1, milliseconds) <= 0) return false;
    char chunk[4096];
    const ssize_t count = read(pipe->fd, chunk, sizeof chunk);
    if (count == 0 || (count < 0 && errno != EINTR)) pipe->fd = -1;
    if (count <= 0) return false;
    const size_t room = sizeof said->text - 1 - said->size;
    const size_t kept = (size_t)count < room ? (size_t)count : room;
    memcpy(said->text + said->size, chunk, kept);
    said->size += kept;
    return true;
}

/// Adds the first lines of the transcript, but for the notes on versions that every run prints.
static void quote(transcript* said, tn_message* why) {
    enum { MOST_LINES = 4, LONGEST_LINE = 300 };
    static const char* const routine[] = {"WARNING: Different TOSA spec", "WARNING: TOSA file"};
    for (size_t i = 0; i < said->size; i++) {
        const unsigned char letter = (unsigned char)said->text[i];
        if (letter != '\n' && (letter < ' ' || letter > '~')) said->text[i] = '?';
    }
    char* rest = NULL;
    int quoted = 0;
    for (const char* line = strtok_r(said->text, "\n", &rest); line && quoted < MOST_LINES;
         line = strtok_r(NULL, "\n", &rest)) {
        bool is_routine = false;
        for (size_t i = 0; i < TN_COUNT(routine); i++)
            is_routine |= strstr(line, routine[i]) == line;
        if (!is_routine)
            tn_message_append(why, "%s%.*s", quoted++ ? " " : ": ", LONGEST_LINE, line);
    }
}

static tn_status judge(const char* program, int status, transcript* said, tn_message* why) {
    if (WIFSIGNALED(status)) {
        tn_fail(why, TN_DEVICE_ERROR, "%s was killed by signal %d (%s)", program, WTERMSIG(status),
                strsignal(WTERMSIG(status)));
    } else if (WEXITSTATUS(status) != 0) {
        tn_fail(why, TN_DEVICE_ERROR, "%s failed with status %d", program, WEXITSTATUS(status));
    } else {
        return TN_OK;
    }
    quote(said, why);
    return TN_DEVICE_ERROR;
}

/// Where the application reaps children itself, the status stays 0, and only the outputs tell
/// whether the program succeeded.
static tn_status wait_for(const tosa_program* program, pid_t child, int output,
                          const tn_execution* execution, tn_message* why) {
    enum { CANCEL_CHECK_MS = 20, EXIT_CHECK_MS = 1 };
    const double deadline = monotonic_seconds() + (double)program->timeout_s;
    struct pollfd pipe = {output, POLLIN};
    transcript said = {.size = 0};
    int status = 0;
    while (waitpid(child, &status, WNOHANG) == 0) {
        if (tn_cancelled(execution)) {
            stop(child);
            return tn_fail(why, TN_CANCELLED, "the run was cancelled");
        }
        if (program->timeout_s && monotonic_seconds() > deadline) {
            stop(child);
            return tn_fail(why, TN_DEVICE_ERROR,
                           "%s was stopped after %d s. Raise tosa.timeout to give it longer",
                           program->path.text, (int)program->timeout_s);
        }
        listen_to(&pipe, &said, pipe.fd < 0 ? EXIT_CHECK_MS : CANCEL_CHECK_MS);
    }
    while (said.size + 1 < sizeof said.text && listen_to(&pipe, &said, 0)) continue;
    return judge(program->path.text, status, &said, why);
}

static tn_status cannot_start(const tosa_program* program, int error, tn_message* why) {
    return tn_fail(why, TN_DEVICE_ERROR, "cannot start %s: %s", program->path.text,
                   strerror(error));
}

static tn_status run_tied(const tosa_program* program, const char* descriptor, int input,
                          const tn_execution* execution, tn_message* why) {
    const char* const arguments[] = {program->path.text, "--test_desc", descriptor, NULL};
    environment settings;
    describe_environment(&settings, execution->threads->count);
    int output[2];
    if (pipe2(output, O_CLOEXEC) != 0) return cannot_start(program, errno, why);
    pid_t child = 0;
    int error = spawn(arguments, settings.variables, input, output[1], &child);
    // A child that the application has reaped already has no group to tie.
    if (!error && !tie_to_pipe(child, input) && errno != ESRCH) {
        error = errno;
        stop(child);
    }
    close(output[1]);
    const tn_status status = error ? cannot_start(program, error, why)
                                   : wait_for(program, child, output[0], execution, why);
    close(output[0]);
    return status;
}

tn_status tosa_run_program(const tosa_program* program, const char* descriptor,
                           const tn_execution* execution, tn_message* why) {
    int lifeline[2];
    if (pipe2(lifeline, O_CLOEXEC | O_NONBLOCK) != 0) return cannot_start(program, errno, why);
    const tn_status status = run_tied(program, descriptor, lifeline[0], execution, why);
    // In this order, whatever the program left running ends too.
    close(lifeline[1]);
    close(lifeline[0]);
    return status;
}
