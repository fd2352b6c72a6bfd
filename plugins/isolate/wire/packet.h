/// The bytes of one message, written or read from front to back. Each item starts at a multiple of
/// 8. Errors are sticky.
#ifndef TENON_ISOLATE_PACKET_H
#define TENON_ISOLATE_PACKET_H

#include <stdalign.h>

#include "wire/protocol.h"

/// It must not be moved.
typedef struct packet {
    tn_writer writer;  ///< Appends bytes without padding, so it comes after any items.
    const tn_host* host;
    uint8_t* data;
    size_t size;
    size_t capacity;
    size_t read;
    int fd;           ///< A descriptor that travels with it, and that it owns; or -1.
    bool ran_out;     ///< A write found no memory.
    bool is_damaged;  ///< A read went past the end.
    /// Holds any error message, so that failing and cleaning up allocate nothing.
    alignas(16) uint8_t room[sizeof(tn_message) + 512];
} packet;

void packet_init(packet* self, const tn_host* host);
/// Empties it, and keeps its memory.
void packet_clear(packet* self);
void packet_release(packet* self);

/// Appends `size` bytes, which are not initialised, and gives them until the next write; or NULL.
void* packet_extend(packet* self, size_t size);
void packet_put(packet* self, const void* data, size_t size);
void packet_put_number(packet* self, uint64_t number);
/// These two keep NULL apart from nothing.
void packet_put_blob(packet* self, const void* data, size_t size);
void packet_put_text(packet* self, const char* text);

/// The next `size` bytes, in place; NULL past the end.
void* packet_view(packet* self, size_t size);
/// Past the end, these give zeros and NULL.
void packet_get(packet* self, void* out, size_t size);
uint64_t packet_get_number(packet* self);
void* packet_get_blob(packet* self, size_t* out_size);
const char* packet_get_text(packet* self);

static inline tn_status wire_no_memory(tn_message* why) {
    tn_fail(why, TN_NO_MEMORY, "out of memory");
    return TN_NO_MEMORY;
}

#endif
