/// What `tenon conform` and its tenon-host say to each other. They share two byte streams and
/// nothing else, so the child may be on another machine.
///
/// The child writes its greeting, a line that must equal the parent's own. The parent then sends
/// one request: blocks that each start with their size in 64 bits. The first has the arguments,
/// each with its NUL, and the others the files that they name. From then on the child sends
/// records, and it ends when its input does.
#ifndef TENON_CONFORMANCE_PROTOCOL_H
#define TENON_CONFORMANCE_PROTOCOL_H

#include "../identity.h"
#include "../result.h"

#define GREETING_START "tenon-host "
enum { GREETING_SIZE = 128 };

/// Writes the line, without its line break. It has all that decides how a record is laid out.
void protocol_greeting(char out_line[static GREETING_SIZE]);

/// The size of a block for a file that the child is to open by its name, if it has one.
#define NO_FILE UINT64_MAX

typedef enum record_kind {
    RECORD_READY,     ///< The plugin is loaded: `identity`.
    RECORD_REFUSED,   ///< It cannot be loaded or opened, and the message of `result` says why.
    RECORD_PROGRESS,  ///< The `result` of the current case so far. It restarts the time limit.
    RECORD_RESULT,    ///< The `result` of the case whose index is `number`.
    RECORD_ENDED,     ///< The process with the plugin is gone, with the wait status `number`.
    RECORD_KIND_COUNT,
} record_kind;

/// Only the member that its kind needs is sent.
typedef struct record {
    char magic[8];
    uint64_t checksum;  ///< Of all that follows it.
    uint32_t kind;
    uint32_t number;
    union {
        case_result result;
        plugin_identity identity;
    };
} record;

#define RECORD_MAGIC "\xF7TNREC\x01"

/// The bytes of a record of this kind.
size_t record_size(record_kind kind);
uint64_t record_checksum(const record* message);

/// The child's descriptor for its records.
enum { RECORD_CHANNEL = 3 };

/// Child: seals a record and sends it, or ends the process if the parent is gone. Safe in a signal
/// handler.
void record_send(record* message);

#endif
