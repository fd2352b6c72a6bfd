/// Reading a backend's options, and logging.
#ifndef TENON_KIT_OPTIONS_H
#define TENON_KIT_OPTIONS_H

#include <tenon/plugin/host.h>

#ifdef __cplusplus
extern "C" {
#endif

/// Reads the whole number that option `key` holds into `*value`, which keeps its default if the
/// option is not given. Fails with `TN_INVALID` if it is no number from `min` to `max`.
tn_status tn_kit_option_integer(const tn_host* host, const char* key, int64_t min, int64_t max,
                                int64_t* value, tn_message* why);

/// The same for one of `count` words; `*value` becomes its index.
tn_status tn_kit_option_choice(const tn_host* host, const char* key, const char* const* words,
                               size_t count, int32_t* value, tn_message* why);

/// Formats a line for the application's log.
TN_PRINTF(3) void tn_kit_log(const tn_host* host, tn_log_level level, const char* format, ...);

#ifdef __cplusplus
}
#endif

#endif
