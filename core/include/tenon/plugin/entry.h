/// The one symbol that a plugin exports, and the required part of a backend.
#ifndef TENON_PLUGIN_ENTRY_H
#define TENON_PLUGIN_ENTRY_H

#include <tenon/plugin/host.h>
#include <tenon/plugin/workload.h>

/// A device, opened for one compiled model. Embed it as the first member of a struct.
typedef struct tn_device {
    const tn_host* host;
} tn_device;

/// A plugin is a backend if it has `supports` and `create_workload`. All else but `id` is optional.
typedef struct tn_plugin {
    uint32_t struct_size;
    uint16_t abi_major;          ///< TN_ABI_MAJOR, as built.
    uint16_t abi_minor;          ///< TN_ABI_MINOR, as built.
    uint16_t oldest_host_minor;  ///< The oldest minor version of the host that it works with.
    /// The minor version whose ops, operands, fields and values its code heeds, at most
    /// `abi_minor`. No newer node is offered to it. The author raises it; building with a later SDK
    /// does not.
    uint16_t known_minor;
    const char* id;  ///< 1 to 63 letters, digits, '_' or '-'.
    const char* description;
    /// Orders backends when the user names none; higher goes first. The reference backend has 0
    /// and the vectorised CPU backends 100.
    int32_t rank;
    uint32_t flags;  ///< TN_BACKEND_ bits.

    /// Fills `out_info`, which arrives zeroed, for device `index`. Returns `TN_NOT_FOUND` past the
    /// last one; for index 0, `why` then tells the user why there is none. NULL: there is one
    /// device. Thread: any, several at once.
    tn_status (*describe_device)(const tn_host* host, uint32_t index, tn_device_info* out_info,
                                 tn_message* why);
    /// Opens device `index`, and sets its `host`, which outlives it. The core closes it. NULL: the
    /// core supplies a plain `tn_device`.
    /// Thread: any, several at once.
    tn_status (*open_device)(const tn_host* host, uint32_t index, tn_device** out_device,
                             tn_message* why);
    /// Called after the device's last workload is destroyed.
    void (*close_device)(tn_device* device);

    /// `TN_OK` if the device can run `node`; otherwise `tn_decline` with the reason. Decline every
    /// op, kind and type that you do not know. `node` is borrowed for the call. `TN_NO_MEMORY`,
    /// `TN_IO_ERROR` and `TN_DEVICE_ERROR` are failures of the backend, not answers.
    tn_status (*supports)(tn_device* device, const tn_node* node, tn_message* why);
    /// Prepares `node` to run, after `supports` said yes. The node and its tensors outlive the
    /// workload, but a constant's `data` is borrowed for the call: `execute` gets it by binding.
    /// The core destroys the workload. It is too late to decline.
    tn_status (*create_workload)(tn_device* device, const tn_node* node, tn_workload** out_workload,
                                 tn_message* why);

    /// The extension table with this id, or NULL. Tables live as long as the plugin is loaded.
    /// Thread: any, several at once.
    const void* (*extension)(const char* id);

    /// Starts what all devices in one runtime share, such as a driver's instance and compiled
    /// kernels; `*out_driver` becomes every host's `driver`. It is called before the first
    /// `describe_device` or `open_device`, which fail as it does; after a failure it may be called
    /// again. Thread: any, one call at a time per runtime.
    tn_status (*start_driver)(void** out_driver, tn_message* why);
    /// Called before the plugin is unloaded, after its last device has closed.
    void (*stop_driver)(void* driver);
    /// A quick look for real hardware, for a backend whose driver is slow to start. `TN_NOT_FOUND`
    /// leaves the backend out, with its driver not started, unless a model's options choose a
    /// device, or name, pin, configure or tune this backend. Any other status counts as `TN_OK`,
    /// which is the answer in doubt. It may be called at any time, and its answer may be kept.
    /// Thread: any, several at once.
    tn_status (*probe_hardware)(tn_message* why);
    /// Since ABI 1.1. True: unless it is being tuned, its factories read a constant of more than
    /// `TN_SMALL_CONSTANT` elements only inside the `fill` of a `tn_pack_request` that lists that
    /// very tensor. Its `data` may be NULL elsewhere, so a weight that is already packed is not
    /// read or computed again for a new shape.
    bool packs_on_demand;
    const char* version;  ///< Since ABI 1.1. Its own, such as "2.4.1", for conformance reports.
} tn_plugin;

/// Starts the initialiser of a `tn_plugin`, in C.
#define TN_PLUGIN_HEADER \
    .struct_size = sizeof(tn_plugin), .abi_major = TN_ABI_MAJOR, .abi_minor = TN_ABI_MINOR

/// Returns the plugin's description, which lives as long as it is loaded, and does nothing else.
/// To link plugins statically, compile each with `-Dtn_plugin_entry=tn_plugin_entry_ID`.
TN_API const tn_plugin* tn_plugin_entry(void);

#endif
