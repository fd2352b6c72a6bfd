/// Extension: parameters that were measured once and are kept by the user.
#ifndef TENON_PLUGIN_TUNING_H
#define TENON_PLUGIN_TUNING_H

#include <tenon/plugin/entry.h>

#define TN_EXTENSION_TUNING "tenon.tuning"

/// Factories measure what they have no data for when the host's `tuning_level` is not off, for
/// as long as its `may_measure` agrees. The data is a tuning file, which <tenon/kit/tuning.h> reads
/// and writes. Every backend gets the whole file, uses its own rows and keeps the others.
typedef struct tn_tuning_extension {
    uint32_t struct_size;
    /// Takes the user's tuning data, straight after `open_device`. `data` is borrowed for the call.
    /// Fails with `TN_INVALID` for a broken file.
    tn_status (*load)(tn_device* device, const void* data, size_t size, tn_message* why);
    /// Writes all that was loaded or measured, in a form that `load` takes. While tuning, it may
    /// be called after each factory call.
    tn_status (*save)(tn_device* device, tn_writer* writer, tn_message* why);
} tn_tuning_extension;

#endif
