/// Loading a file in a child, only to see what that does.
#ifndef TENON_ISOLATE_TRIAL_H
#define TENON_ISOLATE_TRIAL_H

#include <tenon/unstable/isolation.h>

/// `tn_isolation_extension.try_loading`.
tn_status trial_load(const tn_host* host, const char* path, uint32_t timeout_ms,
                     tn_load_outcome* out_outcome, tn_writer* texts, tn_message* why);

#endif
