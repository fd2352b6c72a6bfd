/// tenon-host: the child process in which a plugin runs when its faults must not reach the parent.
#include <conformance/worker.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>

#include "server.h"

enum { EXIT_USAGE = 2 };

int main(int argc, char** argv) {
    if (argc == 2 && strcmp(argv[1], "isolate") == 0 && lifeline_attach()) return server_run();
    if (argc != 2 || strcmp(argv[1], "conform") != 0) {
        fputs("tenon-host runs plugins for Tenon, and is not started by hand.\n", stderr);
        return EXIT_USAGE;
    }
    // A plugin that crashes must not leave a core file for every case.
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    return conform_worker();
}
