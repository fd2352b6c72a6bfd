#include "wire/packet.h"

#include <unistd.h>

enum { ITEM_ALIGNMENT = 8 };
#define ABSENT UINT64_MAX

static size_t padding(size_t offset) {
    return -offset % ITEM_ALIGNMENT;
}

static bool make_room(packet* self, size_t size) {
    if (self->ran_out || size <= self->capacity - self->size) return !self->ran_out;
    const size_t capacity = 2 * self->size + size;
    uint8_t* data = size < PTRDIFF_MAX / 4 ? self->host->allocate(self->host, capacity) : NULL;
    self->ran_out = !data;
    if (!data) return false;
    memcpy(data, self->data, self->size);
    if (self->data != self->room) self->host->release(self->host, self->data);
    self->data = data;
    self->capacity = capacity;
    return true;
}

static void* append(packet* self, size_t size) {
    if (!make_room(self, size)) return NULL;
    self->size += size;
    return self->data + self->size - size;
}

static tn_status write_bytes(tn_writer* writer, const void* data, size_t size, tn_message* why) {
    void* place = append((packet*)writer, size);
    if (!place) return wire_no_memory(why);
    if (size) memcpy(place, data, size);
    return TN_OK;
}

void packet_init(packet* self, const tn_host* host) {
    self->writer = (tn_writer){sizeof self->writer, write_bytes};
    self->host = host;
    self->data = self->room;
    self->capacity = sizeof self->room;
    self->fd = -1;
    packet_clear(self);
}

void packet_clear(packet* self) {
    if (self->fd >= 0) close(self->fd);
    self->fd = -1;
    self->size = self->read = 0;
    self->ran_out = self->is_damaged = false;
}

void packet_release(packet* self) {
    packet_clear(self);
    if (self->data != self->room) self->host->release(self->host, self->data);
}

void* packet_extend(packet* self, size_t size) {
    const size_t gap = padding(self->size);
    uint8_t* place = append(self, size < PTRDIFF_MAX ? gap + size : size);
    return place ? (uint8_t*)memset(place, 0, gap) + gap : NULL;
}

void packet_put(packet* self, const void* data, size_t size) {
    void* place = packet_extend(self, size);
    if (place && size) memcpy(place, data, size);
}

void packet_put_number(packet* self, uint64_t number) {
    packet_put(self, &number, sizeof number);
}

void packet_put_blob(packet* self, const void* data, size_t size) {
    packet_put_number(self, data ? size : ABSENT);
    if (data) packet_put(self, data, size);
}

void packet_put_text(packet* self, const char* text) {
    packet_put_blob(self, text, text ? strlen(text) + 1 : 0);
}

void* packet_view(packet* self, size_t size) {
    const size_t start = self->read + padding(self->read);
    self->is_damaged |= start > self->size || size > self->size - start;
    if (self->is_damaged) return NULL;
    self->read = start + size;
    return self->data + start;
}

void packet_get(packet* self, void* out, size_t size) {
    const void* bytes = packet_view(self, size);
    if (bytes) {
        memcpy(out, bytes, size);
    } else {
        memset(out, 0, size);
    }
}

uint64_t packet_get_number(packet* self) {
    uint64_t number = 0;
    packet_get(self, &number, sizeof number);
    return number;
}

void* packet_get_blob(packet* self, size_t* out_size) {
    const uint64_t size = packet_get_number(self);
    void* data = size == ABSENT ? NULL : packet_view(self, size);
    if (out_size) *out_size = data ? size : 0;
    return data;
}

const char* packet_get_text(packet* self) {
    size_t size = 0;
    const char* text = packet_get_blob(self, &size);
    if (!text || (size && text[size - 1] == '\0')) return text;
    self->is_damaged = true;
    return NULL;
}
