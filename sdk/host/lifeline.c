/// Ending with the parent, however that ends and whatever the plugin is doing.
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "server.h"

void lifeline_end(void) {
    kill(-getpid(), SIGKILL);
    _exit(EXIT_FAILURE);
}

/// The channel closes when the parent ends or execs, unless a fork of it holds a copy. So this also
/// looks now and then whether the process has been adopted.
static void* watch_parent(void* parent) {
    enum { PERIOD_MS = 500 };
    struct pollfd control = {.fd = WIRE_CONTROL_FD, .events = POLLRDHUP};
    while (poll(&control, 1, PERIOD_MS) <= 0 && getppid() == *(const pid_t*)parent) {
    }
    lifeline_end();
}

static void detach_from_application(void) {
    closefrom(WIRE_CONTROL_FD + 1);
    fcntl(WIRE_CONTROL_FD, F_SETFD, FD_CLOEXEC);
    // What a plugin prints must not get among the application's results.
    dup2(STDERR_FILENO, STDOUT_FILENO);
    signal(SIGTTOU, SIG_IGN);
    const int nothing = open("/dev/null", O_RDONLY);
    if (nothing > STDIN_FILENO) {
        dup2(nothing, STDIN_FILENO);
        close(nothing);
    }
}

bool lifeline_attach(void) {
    static pid_t parent;
    struct stat control;
    if (fstat(WIRE_CONTROL_FD, &control) != 0 || !S_ISSOCK(control.st_mode)) return false;
    parent = getppid();
    detach_from_application();
    // This signal also comes when just the thread that started the process ends, so it must not
    // kill. It wakes a process that was stopped, whose watcher can then see to it.
    prctl(PR_SET_PDEATHSIG, SIGCONT);
    pthread_t watcher;
    return pthread_create(&watcher, NULL, watch_parent, &parent) == 0 &&
           pthread_detach(watcher) == 0;
}
