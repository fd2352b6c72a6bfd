#include "child.h"

#include <errno.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "launch.h"

/// How often a waiting thread looks up: soon enough that a cancellation seems immediate, and seldom
/// enough to cost the child's threads nothing.
enum { CANCEL_PERIOD_MS = 10, WATCH_PERIOD_MS = 100 };

tn_status child_sockets(int out_ends[static 2], tn_message* why) {
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, out_ends) == 0) return TN_OK;
    return tn_fail(why, TN_IO_ERROR, "cannot connect to tenon-host: %s", strerror(errno));
}

tn_status child_start(child* self, const char* name, uint32_t timeout_ms, int* out_socket,
                      tn_message* why) {
    int ends[2];
    TN_TRY(child_sockets(ends, why));
    const tn_status status = launch_host(ends[1], &self->pid, why);
    close(ends[1]);
    if (status != TN_OK) {
        close(ends[0]);
        return status;
    }
    self->name = name;
    self->timeout_ms = timeout_ms;
    pthread_mutex_init(&self->lock, NULL);
    *out_socket = ends[0];
    return TN_OK;
}

/// Leaves it unreaped. Returns -1 if the application has reaped it, 1 if it has ended, and else 0.
static int peek(pid_t pid) {
    siginfo_t info = {0};
    if (waitid(P_PID, (id_t)pid, &info, WEXITED | WNOHANG | WNOWAIT) != 0) return -1;
    return info.si_pid != 0;
}

/// Kills its group, and so whatever the plugin started. False if how it ended cannot be known.
static bool reap(child* self, int* out_status) {
    const pid_t pid = self->pid;
    self->pid = 0;
    // Once reaped, its number may be another process's.
    if (peek(pid) < 0) return false;
    kill(-pid, SIGKILL);
    kill(pid, SIGKILL);
    return TEMP_FAILURE_RETRY(waitpid(pid, out_status, 0)) == pid;
}

void child_end(child* self) {
    int status = 0;
    if (self->pid) reap(self, &status);
    pthread_mutex_destroy(&self->lock);
}

bool child_is_lost(child* self) {
    pthread_mutex_lock(&self->lock);
    const bool is_lost = !self->pid || peek(self->pid) != 0;
    pthread_mutex_unlock(&self->lock);
    return is_lost;
}

bool child_fate_is_known(child* self) {
    pthread_mutex_lock(&self->lock);
    const bool is_known = !self->pid;
    pthread_mutex_unlock(&self->lock);
    return is_known;
}

static void record_fate(child* self, channel_fault fault) {
    int status = 0;
    const bool is_known = reap(self, &status);
    tn_message* fate = &self->fate;
    self->status = tn_fail(fate, TN_DEVICE_ERROR, "plugin %s ", self->name);
    if (fault == CHANNEL_NO_MEMORY) {
        self->status = TN_NO_MEMORY;
        tn_message_append(fate, "was stopped: out of memory for its answer");
    } else if (fault == CHANNEL_SILENT) {
        self->has_hung = true;
        tn_message_append(fate, "hung for %g s, and was stopped by signal %d (SIGKILL)",
                          self->timeout_ms / 1e3, SIGKILL);
    } else if (fault == CHANNEL_GARBLED) {
        tn_message_append(fate, "garbled its answer, and was stopped by signal %d (SIGKILL)",
                          SIGKILL);
    } else if (!is_known) {
        tn_message_append(fate, "has ended; how is unknown, as the application reaps its children");
    } else if (WIFSIGNALED(status)) {
        const char* name = sigabbrev_np(WTERMSIG(status));
        tn_message_append(fate, "was killed by signal %d (SIG%s)", WTERMSIG(status),
                          name ? name : "RT");
    } else {
        tn_message_append(fate, "exited with status %d", WEXITSTATUS(status));
    }
}

tn_status child_fail(channel* base, channel_fault fault, tn_message* why) {
    child* self = ((child_line*)base)->peer;
    pthread_mutex_lock(&self->lock);
    if (self->pid) record_fate(self, fault);
    *why = self->fate;
    const tn_status status = self->status;
    pthread_mutex_unlock(&self->lock);
    // What is left in the socket is out of step, and must not pass for the next reply.
    shutdown(base->fd, SHUT_RDWR);
    return status;
}

static double now_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static uint32_t progress_of(const child_line* line) {
    return line->signals ? __atomic_load_n(&line->signals->progress, __ATOMIC_RELAXED) : 0;
}

void child_renew_patience(child_line* line) {
    line->silent_ms = 0;
    line->counted_ms = now_ms();
    line->progress = progress_of(line);
}

/// The time spent serving the child counts too, or one that logs without end would never be hung.
static void count_silence(child_line* line, int period) {
    const double now = now_ms();
    // Much more than a period means that this process, or the whole machine, was suspended.
    line->silent_ms += fmin(now - line->counted_ms, 2 * period);
    line->counted_ms = now;
    if (progress_of(line) != line->progress) child_renew_patience(line);
}

channel_fault child_await(channel* base, short events) {
    child_line* line = (child_line*)base;
    const int period = line->cancel ? CANCEL_PERIOD_MS : WATCH_PERIOD_MS;
    struct pollfd socket = {.fd = base->fd, .events = events};
    // A process that the plugin forked may keep the socket open after the child has ended.
    for (bool has_ended = false; line->silent_ms < line->peer->timeout_ms;
         has_ended = child_is_lost(line->peer)) {
        if (line->cancel && __atomic_load_n(line->cancel, __ATOMIC_RELAXED)) {
            __atomic_store_n(&line->signals->cancel, 1, __ATOMIC_RELAXED);
        }
        const int ready = poll(&socket, 1, has_ended ? 0 : period);
        count_silence(line, period);
        if (ready > 0) return CHANNEL_SOUND;
        if (has_ended) return CHANNEL_CLOSED;
    }
    return CHANNEL_SILENT;
}
