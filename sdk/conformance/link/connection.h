/// The parent's end of the two streams, and the process behind them: tenon-host, or a command that
/// leads to one.
#ifndef TENON_CONFORMANCE_CONNECTION_H
#define TENON_CONFORMANCE_CONNECTION_H

#include <stdatomic.h>
#include <sys/types.h>

#include "../settings.h"
#include "protocol.h"

/// The way to a tenon-host.
typedef struct route {
    const char* via;   ///< A command, in a shell's quoting. NULL: the one beside this program.
    const char* host;  ///< Its path behind `via`.
    const atomic_int* interrupted;  ///< Waiting ends once this is not 0.
} route;

typedef struct connection {
    const route* way;
    pid_t pid;
    int requests;
    int records;
    size_t held;  ///< Bytes in `buffer`.
    char buffer[2 * sizeof(record)];
} connection;

typedef enum arrival { ARRIVED, CLOSED, TIMED_OUT, INTERRUPTED } arrival;

/// Starts a child and asks it for the cases from index `first` on. It fails if the child is silent
/// for `seconds`, and with `TN_CANCELLED` if it is interrupted. After a failure nothing is open.
tn_status connection_open(connection* out_link, const route* way, const conform_settings* settings,
                          size_t first, double seconds, tn_message* why);

/// Waits for the next record. Anything else on the stream goes to standard error: a command may
/// merge that with its output.
arrival connection_receive(connection* link, double seconds, record* out_record);

/// Ends the child, and returns the wait status of the process that was started here.
int connection_close(connection* link);

/// Appends "exited with status 3" or "was killed by signal 9 (Killed)".
void append_wait_status(tn_message* text, int status);

#endif
