/// The backends of a compiled model: which are opened, in what order, and for what.
#ifndef TENON_CORE_BACKEND_SET_H
#define TENON_CORE_BACKEND_SET_H

#include <tenon/context.h>

#include "device/constant_folder.h"

/// Placement keeps sets of backends as 32-bit masks.
enum { TN_MOST_BACKENDS = 16 };

typedef struct tn_kept_pin {
    tn_pin pin;
    bool is_known;  ///< A graph of a routine has had its node, or the user has heard that none has.
} tn_kept_pin;

typedef struct tn_backend_set {
    tn_shared_resources shared;
    tn_region region;
    uint32_t count;
    tn_backend* backends[TN_MOST_BACKENDS];  ///< By priority.
    bool automatic;                          ///< The user named none.
    bool strict;
    bool measures;
    uint32_t allow;  ///< TN_ALLOW_ bits.
    uint64_t seed;
    bool lacks_named;                   ///< One that the user named could not be opened.
    tn_list unopened;                   ///< A `tn_fallback` for each that failed to open at first.
    tn_fallback folding_failure;        ///< Of `folder.fast`; its kind is 0 until then.
    tn_list pins;                       ///< Each is a `tn_kept_pin`.
    tn_list ratings[TN_MOST_BACKENDS];  ///< By backend.
    tn_modules definers;  ///< Of custom ops. Later shapes get the same rules, whatever is unloaded.
    tn_backend_folder folder;
} tn_backend_set;

/// `backend_set` arrives zeroed, and is to be closed even if this fails.
tn_status tn_backend_set_open(tn_backend_set* backend_set, tn_runtime* runtime,
                              const tn_threads* threads, const tn_compile_options* options,
                              tn_message* why);
void tn_backend_set_close(tn_backend_set* backend_set);

/// Opens a deferred backend. One that has no device, or fails where that is allowed, is no error:
/// it stays without a device, and is not tried again.
tn_status tn_backend_set_start(tn_backend_set* backend_set, tn_backend* backend, tn_message* why);

/// Tells the application's log that a backend has failed, and that others take over.
void tn_announce_fallback(const tn_backend_set* backend_set, const char* reason);

/// Closes `folder.fast`, which has failed, and announces that. Fails with `TN_NO_MEMORY`.
tn_status tn_backend_set_drop_fast_folder(tn_backend_set* backend_set, const char* reason);

/// The backend with this id, or NULL.
tn_backend* tn_backend_set_find(const tn_backend_set* backend_set, const char* id);

#endif
