/// Finding and starting tenon-host.
#ifndef TENON_ISOLATE_LAUNCH_H
#define TENON_ISOLATE_LAUNCH_H

#include <sys/types.h>
#include <tenon/status.h>

/// Starts it as the leader of a process group, with `socket` as its control channel. Fails with
/// `TN_UNSUPPORTED`.
tn_status launch_host(int socket, pid_t* out_pid, tn_message* why);

#endif
