#include "connection.h"

#include <common/spawn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>
#include <wordexp.h>

static tn_status spawn_here(const spawn_options* options, pid_t* out_pid, tn_message* why) {
    static const char name[] = "tenon-host";
    char path[PATH_MAX];
    const ssize_t length = readlink("/proc/self/exe", path, PATH_MAX - sizeof name);
    if (length < 0)
        return tn_fail(why, TN_IO_ERROR, "cannot find this program's folder: %s.", strerror(errno));
    path[length] = '\0';
    memcpy(strrchr(path, '/') + 1, name, sizeof name);
    if (access(path, X_OK) != 0) {
        return tn_fail(why, TN_NOT_FOUND,
                       "cannot run %s: %s. It is built and installed with tenon.", path,
                       strerror(errno));
    }
    const tn_status status =
        spawn_host(path, "conform", (const char* const[]){NULL}, options, out_pid, why);
    if (status != TN_OK) tn_message_append(why, ".");
    return status;
}

static tn_status spawn_via(const route* way, const spawn_options* options, pid_t* out_pid,
                           tn_message* why) {
    wordexp_t words;
    if (wordexp(way->via, &words, WRDE_NOCMD) != 0) {
        return tn_fail(why, TN_INVALID,
                       "--via needs one command with its arguments, not \"%s\". Put pipes, "
                       "redirections and the like in a script.",
                       way->via);
    }
    const char** command = must_allocate((words.we_wordc + 3) * sizeof *command);
    for (size_t i = 0; i < words.we_wordc; i++) command[i] = words.we_wordv[i];
    command[words.we_wordc] = way->host;
    command[words.we_wordc + 1] = "conform";
    tn_status status = words.we_wordc ? TN_OK : tn_fail(why, TN_INVALID, "--via needs a command.");
    const int error = status == TN_OK ? spawn_process(command, options, out_pid) : 0;
    if (error)
        status = tn_fail(why, TN_IO_ERROR, "cannot start %s: %s.", command[0], strerror(error));
    free(command);
    wordfree(&words);
    return status;
}

static tn_status start(connection* link, tn_message* why) {
    int input[2] = {-1, -1};
    int output[2] = {-1, -1};
    tn_status status = TN_OK;
    if (pipe2(input, O_CLOEXEC) != 0 || pipe2(output, O_CLOEXEC) != 0)
        status = tn_fail(why, TN_IO_ERROR, "cannot start tenon-host: %s.", strerror(errno));
    const spawn_options options = {.files = {{input[0], STDIN_FILENO}, {output[1], STDOUT_FILENO}},
                                   .file_count = 2};
    if (status == TN_OK) {
        status = link->way->via ? spawn_via(link->way, &options, &link->pid, why)
                                : spawn_here(&options, &link->pid, why);
    }
    close(input[0]);
    close(output[1]);
    link->requests = input[1];
    link->records = output[0];
    fcntl(link->requests, F_SETFL, O_NONBLOCK);
    if (status == TN_OK) return TN_OK;
    close(link->requests);
    close(link->records);
    return status;
}

static arrival await(const connection* link, struct pollfd file, double deadline) {
    // The signal may come just before a poll, so none is long.
    enum { PERIOD_MS = 200 };
    while (!*link->way->interrupted) {
        const double left_ms = ceil((deadline - monotonic_seconds()) * 1e3);
        const int ready = poll(&file, 1, (int)fmax(fmin(left_ms, PERIOD_MS), 0));
        if (ready > 0) return ARRIVED;
        if (ready == 0 && left_ms <= 0) return TIMED_OUT;
    }
    return INTERRUPTED;
}

static arrival read_more(connection* link, double deadline) {
    const arrival how = await(link, (struct pollfd){link->records, POLLIN}, deadline);
    if (how != ARRIVED) return how;
    const ssize_t size = TEMP_FAILURE_RETRY(
        read(link->records, link->buffer + link->held, sizeof link->buffer - link->held));
    if (size <= 0) return CLOSED;
    link->held += (size_t)size;
    return ARRIVED;
}

static void consume(connection* link, size_t size) {
    link->held -= size;
    memmove(link->buffer, link->buffer + size, link->held);
}

static const char* peer_name(const connection* link) {
    return link->way->via ? link->way->via : "tenon-host";
}

/// Closes the connection, which has come to nothing, and says why.
static tn_status explain_silence(connection* link, arrival how, double seconds, tn_message* why) {
    const int status = connection_close(link);
    if (*link->way->interrupted) return tn_fail(why, TN_CANCELLED, "the run was interrupted.");
    if (how == TIMED_OUT) {
        return tn_fail(why, TN_IO_ERROR,
                       "`%s` gave no answer within %.3g seconds. It must pass its standard input "
                       "and output on as they come; --timeout sets the limit.",
                       peer_name(link), seconds);
    }
    tn_fail(why, TN_IO_ERROR, "`%s` ", peer_name(link));
    append_wait_status(why, status);
    tn_message_append(why, " before the tests began.");
    if (link->way->via) {
        tn_message_append(why,
                          " It must run `%s conform` of Tenon %s, with its standard input; "
                          "--remote-host gives that program's path.",
                          link->way->host, tn_version());
    }
    return TN_IO_ERROR;
}

static tn_status explain_greeting(const connection* link, const char* line, const char* own,
                                  tn_message* why) {
    const char* peer = peer_name(link);
    if (strncmp(line, own, strlen(own)) == 0) {
        return tn_fail(why, TN_IO_ERROR,
                       "`%s` changes line breaks, as a terminal does. It must pass bytes on as "
                       "they are; for ssh, add -T.",
                       peer);
    }
    if (strncmp(line, GREETING_START, strlen(GREETING_START)) == 0 && strstr(line, "protocol")) {
        return tn_fail(why, TN_UNSUPPORTED,
                       "`%s` reaches %s, but this command needs %s. Install the same version of "
                       "Tenon on both sides.",
                       peer, line, own);
    }
    return tn_fail(why, TN_IO_ERROR,
                   "`%s` printed \"%s\" where tenon-host should answer. A login banner or a "
                   "start-up script must be silent, or write to standard error.",
                   peer, line);
}

static tn_status expect_greeting(connection* link, double seconds, tn_message* why) {
    const double deadline = monotonic_seconds() + seconds;
    arrival how = ARRIVED;
    while (how == ARRIVED && link->held < GREETING_SIZE &&
           !memchr(link->buffer, '\n', link->held)) {
        how = monotonic_seconds() < deadline ? read_more(link, deadline) : TIMED_OUT;
        // A banner may start with empty lines.
        while (link->held && (*link->buffer == '\n' || *link->buffer == '\r')) consume(link, 1);
    }
    if (!link->held || how == INTERRUPTED) return explain_silence(link, how, seconds, why);
    char line[GREETING_SIZE];
    char own[GREETING_SIZE];
    snprintf(line, sizeof line, "%.*s", (int)link->held, link->buffer);
    const size_t length = strcspn(line, "\n");
    const bool is_whole = line[length] == '\n';
    line[length] = '\0';
    protocol_greeting(own);
    if (is_whole && strcmp(line, own) == 0) {
        consume(link, length + 1);
        return TN_OK;
    }
    connection_close(link);
    return explain_greeting(link, line, own, why);
}

static arrival send_bytes(const connection* link, const void* data, size_t size, double seconds) {
    for (const char* next = data; size;) {
        const struct pollfd file = {link->requests, POLLOUT};
        const arrival how = await(link, file, monotonic_seconds() + seconds);
        if (how != ARRIVED) return how;
        const ssize_t sent = write(link->requests, next, size);
        if (sent < 0 && errno != EAGAIN && errno != EINTR) return CLOSED;
        next += sent > 0 ? sent : 0;
        size -= sent > 0 ? (size_t)sent : 0;
    }
    return ARRIVED;
}

static arrival send_arguments(const connection* link, const conform_settings* settings,
                              size_t first, double seconds) {
    const char** arguments = settings_to_arguments(settings, first);
    if (!arguments) give_up("out of memory");
    uint64_t size = 0;
    for (size_t i = 0; arguments[i]; i++) size += strlen(arguments[i]) + 1;
    arrival how = send_bytes(link, &size, sizeof size, seconds);
    for (size_t i = 0; arguments[i] && how == ARRIVED; i++)
        how = send_bytes(link, arguments[i], strlen(arguments[i]) + 1, seconds);
    free(arguments);
    return how;
}

/// `path` may be NULL. Fails only for the file; `*out_how` says how the sending went.
static tn_status send_file(const connection* link, const char* path, double seconds,
                           arrival* out_how, tn_message* why) {
    if (!path) {
        *out_how = send_bytes(link, &(uint64_t){NO_FILE}, sizeof(uint64_t), seconds);
        return TN_OK;
    }
    const int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct stat facts;
    bool readable = file >= 0 && fstat(file, &facts) == 0 && S_ISREG(facts.st_mode);
    uint64_t left = readable ? (uint64_t)facts.st_size : 0;
    if (readable) *out_how = send_bytes(link, &left, sizeof left, seconds);
    while (readable && left && *out_how == ARRIVED) {
        char block[1 << 16];
        const ssize_t size = read(file, block, left < sizeof block ? (size_t)left : sizeof block);
        readable = size > 0;
        if (readable) *out_how = send_bytes(link, block, (size_t)size, seconds);
        left -= (uint64_t)size;
    }
    if (file >= 0) close(file);
    return readable ? TN_OK : tn_fail(why, TN_IO_ERROR, "cannot read %s as a regular file.", path);
}

static tn_status send_request(connection* link, conform_settings settings, size_t first,
                              double seconds, tn_message* why) {
    struct sigaction before;
    sigaction(SIGPIPE, &(struct sigaction){.sa_handler = SIG_IGN}, &before);
    arrival how = send_arguments(link, &settings, first, seconds);
    tn_status status = TN_OK;
    for (size_t i = 0; i < SETTINGS_FILE_COUNT && how == ARRIVED && status == TN_OK; i++) {
        const char* path = link->way->via ? *settings_file(&settings, i) : NULL;
        status = send_file(link, path, seconds, &how, why);
    }
    sigaction(SIGPIPE, &before, NULL);
    if (how != ARRIVED) return explain_silence(link, how, seconds, why);
    if (status != TN_OK) connection_close(link);
    return status;
}

tn_status connection_open(connection* out_link, const route* way, const conform_settings* settings,
                          size_t first, double seconds, tn_message* why) {
    *out_link = (connection){.way = way};
    TN_TRY(start(out_link, why));
    TN_TRY(expect_greeting(out_link, seconds, why));
    return send_request(out_link, *settings, first, seconds, why);
}

static void pass_on(connection* link, size_t size) {
    for (size_t i = 0; i < size; i++) {
        char* byte = &link->buffer[i];
        if ((unsigned char)*byte < ' ' && *byte != '\n' && *byte != '\t') *byte = '?';
    }
    fwrite(link->buffer, 1, size, stderr);
    consume(link, size);
}

/// Takes the first sound record out of the buffer. Without one, only what may start one is left.
static bool take_record(connection* link, record* out_record) {
    const size_t header = record_size(RECORD_ENDED);
    while (link->held) {
        const char* start = memchr(link->buffer, RECORD_MAGIC[0], link->held);
        pass_on(link, start ? (size_t)(start - link->buffer) : link->held);
        if (link->held < header) return false;
        memcpy(out_record, link->buffer, header);
        if (memcmp(out_record->magic, RECORD_MAGIC, sizeof out_record->magic) == 0 &&
            out_record->kind < RECORD_KIND_COUNT) {
            const size_t size = record_size(out_record->kind);
            if (link->held < size) return false;
            memcpy(out_record, link->buffer, size);
            if (record_checksum(out_record) == out_record->checksum) {
                consume(link, size);
                return true;
            }
        }
        pass_on(link, 1);
    }
    return false;
}

arrival connection_receive(connection* link, double seconds, record* out_record) {
    const double deadline = monotonic_seconds() + seconds;
    // A plugin that prints without end must not put the deadline off. But this process may have
    // been stopped, so what is in the pipe by then is still read.
    enum { LATE_READS = 64 };
    for (int late = 0; !take_record(link, out_record); late += monotonic_seconds() > deadline) {
        const arrival how = late < LATE_READS ? read_more(link, deadline) : TIMED_OUT;
        if (how != ARRIVED) return *link->way->interrupted ? INTERRUPTED : how;
    }
    // Ctrl-C reaches the child too, whose end is then no crash.
    return *link->way->interrupted ? INTERRUPTED : ARRIVED;
}

int connection_close(connection* link) {
    // The end of its input makes tenon-host stop the plugin, which takes a round trip.
    const double deadline = monotonic_seconds() + 2;
    close(link->requests);
    int status = 0;
    while (waitpid(link->pid, &status, WNOHANG) == 0) {
        if (monotonic_seconds() > deadline) kill(link->pid, SIGKILL);
        // What it still has to say must not block it.
        struct pollfd file = {link->records, POLLIN};
        if (poll(&file, 1, 1) > 0 && read(link->records, link->buffer, sizeof link->buffer) <= 0)
            poll(NULL, 0, 1);
    }
    close(link->records);
    return status;
}

void append_wait_status(tn_message* text, int status) {
    if (WIFSIGNALED(status)) {
        tn_message_append(text, "was killed by signal %d (%s)", WTERMSIG(status),
                          strsignal(WTERMSIG(status)));
    } else {
        tn_message_append(text, "exited with status %d", WEXITSTATUS(status));
    }
}
