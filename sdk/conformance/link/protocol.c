#include "protocol.h"

#include <common/fnv.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

/// Change it with the request, and with any record.
enum { PROTOCOL_VERSION = 1 };

_Static_assert(sizeof(record) <= PIPE_BUF, "a record must enter a pipe in one piece");

void protocol_greeting(char out_line[static GREETING_SIZE]) {
    snprintf(out_line, GREETING_SIZE, GREETING_START "%s (ABI %d.%d, protocol %d.%zu.%zu, %s)",
             tn_version(), TN_ABI_MAJOR, TN_ABI_MINOR, PROTOCOL_VERSION, sizeof(case_result),
             sizeof(plugin_identity),
             __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? "little-endian" : "big-endian");
}

size_t record_size(record_kind kind) {
    const size_t header = offsetof(record, result);
    if (kind == RECORD_ENDED) return header;
    return header + (kind == RECORD_READY ? sizeof(plugin_identity) : sizeof(case_result));
}

uint64_t record_checksum(const record* message) {
    const size_t start = offsetof(record, kind);
    return fnv64((const char*)message + start, record_size(message->kind) - start);
}

void record_send(record* message) {
    memcpy(message->magic, RECORD_MAGIC, sizeof message->magic);
    message->checksum = record_checksum(message);
    const char* next = (const char*)message;
    for (const char* end = next + record_size(message->kind); next < end;) {
        const ssize_t sent = TEMP_FAILURE_RETRY(write(RECORD_CHANNEL, next, (size_t)(end - next)));
        if (sent < 0) _exit(EXIT_FAILURE);
        next += sent;
    }
}

void report_progress(const case_result* result) {
    record_send(&(record){.kind = RECORD_PROGRESS, .result = *result});
}
