/// What was tested, and where, as the process with the plugin finds it.
#ifndef TENON_CONFORMANCE_IDENTITY_H
#define TENON_CONFORMANCE_IDENTITY_H

#include "case.h"

struct rig;

/// It crosses between machines, so its fields have the same size on all of them.
typedef struct plugin_identity {
    uint64_t catalogue_hash;  ///< Both sides must mean the same cases by an index.
    uint32_t flags;           ///< TN_BACKEND_ bits.
    uint32_t abi_major;       ///< As it was built.
    uint32_t abi_minor;
    uint32_t known_minor;
    uint32_t device_flags;
    uint32_t threads;                       ///< That the cases run with.
    uint32_t precisions[TN_OP_CUSTOM + 1];  ///< By op.
    char id[64];
    char version[64];  ///< Empty if it states none.
    char description[256];
    char path[1024];
    char sha256[72];  ///< In hexadecimal.
    char device[128];
    char driver[128];
    char machine[72];  ///< Such as "aarch64".
    char system[136];  ///< Such as "Linux 6.1.0".
    char cpu_id[64];   ///< The backend beside which `--bench` times it.
} plugin_identity;

/// Child: fills it for a rig that has opened. Fails if the plugin's file cannot be read.
tn_status identity_gather(const struct rig* owner, plugin_identity* out_identity, tn_message* why);

/// Parent: ends each of its texts with a NUL.
void identity_terminate(plugin_identity* identity);

uint64_t catalogue_hash(const catalogue* cases);

#endif
