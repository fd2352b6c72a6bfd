#include "monitor.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "protocol.h"

enum { REQUEST_CHANNEL = RECORD_CHANNEL + 1 };

/// What the settings point into.
static struct {
    char* text;
    char** arguments;
    char paths[SETTINGS_FILE_COUNT][32];
} request;

/// A program that the plugin starts must not keep the streams open, and what the plugin prints must
/// not get into them.
static void take_streams(void) {
    if (dup3(STDOUT_FILENO, RECORD_CHANNEL, O_CLOEXEC) < 0 ||
        dup3(STDIN_FILENO, REQUEST_CHANNEL, O_CLOEXEC) < 0) {
        give_up("it needs a standard input and output");
    }
    const int nothing = open("/dev/null", O_RDWR);
    dup2(nothing, STDIN_FILENO);
    if (dup2(STDERR_FILENO, STDOUT_FILENO) < 0) dup2(nothing, STDOUT_FILENO);
    if (nothing > STDERR_FILENO) close(nothing);
}

static _Noreturn void refuse(const char* reason) {
    record message = {.kind = RECORD_REFUSED};
    snprintf(message.result.message, sizeof message.result.message, "tenon-host %s", reason);
    record_send(&message);
    _exit(EXIT_FAILURE);
}

static void read_request(void* data, size_t size) {
    for (char* next = data; size;) {
        const ssize_t got = TEMP_FAILURE_RETRY(read(REQUEST_CHANNEL, next, size));
        if (got <= 0)
            refuse("got no request. The command of --via must pass its standard input on.");
        next += got;
        size -= (size_t)got;
    }
}

static void read_arguments(conform_settings* out_settings, size_t* out_first) {
    enum { MOST_BYTES = 1 << 24 };
    uint64_t size = 0;
    read_request(&size, sizeof size);
    if (size > MOST_BYTES) refuse("got a damaged request.");
    request.text = must_allocate((size_t)size + 1);
    request.arguments = must_allocate(((size_t)size + 1) * sizeof *request.arguments);
    read_request(request.text, (size_t)size);
    int count = 0;
    for (size_t at = 0; at < size; at += strlen(request.text + at) + 1)
        request.arguments[count++] = request.text + at;
    if (!settings_from_arguments(count, request.arguments, out_settings, out_first))
        refuse("got a request of another version.");
}

/// The copy is in memory, since a board may have no folder to write to.
static void read_file(const char** path, char own_path[static 32]) {
    uint64_t left = 0;
    read_request(&left, sizeof left);
    if (left == NO_FILE) return;
    const int file = memfd_create("tenon-conform", MFD_CLOEXEC);
    char block[1 << 14];
    while (left) {
        const size_t size = left < sizeof block ? (size_t)left : sizeof block;
        read_request(block, size);
        if (write(file, block, size) != (ssize_t)size)
            refuse("has no memory for a file that was sent to it.");
        left -= size;
    }
    snprintf(own_path, 32, "/proc/self/fd/%d", file);
    *path = own_path;
}

static void* kill_at_end_of_input(void* worker) {
    char byte;
    while (TEMP_FAILURE_RETRY(read(REQUEST_CHANNEL, &byte, 1)) > 0) {
    }
    kill(*(const pid_t*)worker, SIGKILL);
    // A process that is stuck in a driver does not die.
    sleep(1);
    _exit(EXIT_FAILURE);
}

static _Noreturn void watch(pid_t worker) {
    pthread_t watcher;
    if (pthread_create(&watcher, NULL, kill_at_end_of_input, &worker) != 0)
        give_up("cannot start a thread");
    int status = 0;
    TEMP_FAILURE_RETRY(waitpid(worker, &status, 0));
    record_send(&(record){.kind = RECORD_ENDED, .number = (uint32_t)status});
    _exit(EXIT_SUCCESS);
}

void monitor_start(conform_settings* out_settings, size_t* out_first) {
    take_streams();
    char greeting[GREETING_SIZE];
    protocol_greeting(greeting);
    dprintf(RECORD_CHANNEL, "%s\n", greeting);
    read_arguments(out_settings, out_first);
    for (size_t i = 0; i < SETTINGS_FILE_COUNT; i++)
        read_file(settings_file(out_settings, i), request.paths[i]);

    signal(SIGCHLD, SIG_DFL);
    const pid_t monitor = getpid();
    const pid_t worker = fork();
    if (worker < 0) refuse("cannot start a process.");
    if (worker > 0) watch(worker);
    close(REQUEST_CHANNEL);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != monitor) _exit(EXIT_FAILURE);
}
