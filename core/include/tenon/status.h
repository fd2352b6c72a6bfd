/// Versions, statuses and messages, and the rules that hold in every header wherever a declaration
/// does not say otherwise.
///
/// - Ownership. A pointer argument is not NULL, and is borrowed for the call. An object that is
///   given through an `out_` argument is the caller's, to release once. On failure there is none:
///   a function of libtenon that creates an object gives NULL, and other `out_` values mean
///   nothing.
/// - Failures. Only a function that returns `tn_status` can fail, and any of them can with
///   `TN_NO_MEMORY`. Each names its other statuses, and passes on those of the plugins and
///   callbacks that it calls. Treat a status that you do not know as a failure.
/// - Threads. Each header or struct states the rule for its functions. Inline functions keep no
///   state, and touch only their arguments.
/// - Callbacks. The core may hold a lock while it calls a log, writer, source, allocator or
///   observer. Of the functions that take an object, those may call only `tn_context_cancel`.
/// - Text is UTF-8, and ends with a NUL. Names that start with `tn_private_` may change.
#ifndef TENON_STATUS_H
#define TENON_STATUS_H

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

/// The plugin ABI that these headers describe. A new major breaks plugins; a new minor only adds.
///
/// A struct that starts with `struct_size` may grow at its end, where zero keeps the old meaning.
/// So zero one of your own before you fill it. One that you are given may be of another version:
/// touch only the fields within its size, do not assign it whole, and hand back only the original.
/// Arrays of them are arrays of pointers. Other structs, `tn_tensor` and `tn_node` never grow.
/// Enums are `int32_t` or `uint32_t` with fixed values, and may gain more.
#define TN_ABI_MAJOR 1
#define TN_ABI_MINOR 1

#ifdef __cplusplus
#define TN_API extern "C" __attribute__((visibility("default")))
#else
#define TN_API extern __attribute__((visibility("default")))
#endif

#define TN_PRINTF(format_index) __attribute__((format(printf, (format_index), (format_index) + 1)))
#define TN_COUNT(array) (sizeof(array) / sizeof((array)[0]))

/// The result of a fallible call. Anything but `TN_OK` comes with a message.
typedef int32_t tn_status;
enum {
    TN_OK = 0,
    TN_INVALID = 1,       ///< The request or the data is wrong; no implementation would take it.
    TN_UNSUPPORTED = 2,   ///< The request is sound, but this implementation does not do it.
    TN_NOT_FOUND = 3,     ///< No such file, plugin, device or name.
    TN_NO_MEMORY = 4,     ///< Host or device memory ran out.
    TN_IO_ERROR = 5,      ///< Reading or writing failed.
    TN_DEVICE_ERROR = 6,  ///< A driver or a plugin failed.
    TN_CANCELLED = 7,     ///< The run was cancelled.
    TN_NEEDS_INPUT = 8,   ///< The answer depends on an input's shape or value that is not yet set.
};

/// Says why a call failed. The caller owns it. It needs no initialisation, and its text has a
/// meaning only after a failure. Its size never changes. Applications may pass NULL; plugins never
/// get NULL.
typedef struct tn_message {
    char text[2048];
} tn_message;

/// Formats the reason into `why` and returns `status`.
TN_PRINTF(3)
static inline tn_status tn_fail(tn_message* why, tn_status status, const char* format, ...) {
    if (why) {
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(why->text, sizeof why->text, format, arguments);
        va_end(arguments);
    }
    return status;
}

/// Adds formatted text to a message that has some already, as far as there is room.
TN_PRINTF(2)
static inline void tn_message_append(tn_message* message, const char* format, ...) {
    const size_t used = strlen(message->text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message->text + used, sizeof message->text - used, format, arguments);
    va_end(arguments);
}

/// Says no to a sound request, with the reason.
#define tn_decline(why, ...) tn_fail((why), TN_UNSUPPORTED, __VA_ARGS__)

/// Returns from the calling function unless `call` gives `TN_OK`.
#define TN_TRY(call)                                      \
    do {                                                  \
        const tn_status tn_try_status = (call);           \
        if (tn_try_status != TN_OK) return tn_try_status; \
    } while (0)

/// Receives a stream of bytes. Embed it as the first member of a struct that keeps them.
typedef struct tn_writer tn_writer;
struct tn_writer {
    uint32_t struct_size;
    /// Appends `size` bytes. Its failure ends the stream. Thread: that of the call it was given to.
    tn_status (*write)(tn_writer* writer, const void* data, size_t size, tn_message* why);
};

#endif
