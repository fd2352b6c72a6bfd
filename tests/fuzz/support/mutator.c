/// Mutations that keep a file's structure. Most of libFuzzer's own move bytes, after which a model
/// is refused by its parser, and few of them make the sizes at which arithmetic overflows.
#include <stdlib.h>

#include "target.h"

size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);
TN_API size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size, unsigned seed);

enum { WIRE_VARINT = 0, WIRE_FIXED64 = 1, WIRE_BYTES = 2, WIRE_FIXED32 = 5, LONGEST_VARINT = 10 };

static size_t below(unsigned* seed, size_t limit) {
    return (size_t)rand_r(seed) % limit;
}

/// A small number, one beside a power of two, or the bits of an unusual f32.
static uint64_t telling_number(unsigned* seed) {
    static const uint32_t floats[] = {0x7F800000, 0xFF800000, 0x7FC00000, 0x7F7FFFFF, 0x00800000};
    static const int powers[] = {7, 8, 15, 16, 20, 24, 30, 31, 31, 32, 35, 62, 63};
    const size_t kind = below(seed, 8);
    if (kind == 0) return floats[below(seed, TN_COUNT(floats))];
    if (kind < 3) return 0;
    if (kind < 5) return below(seed, 12) - 2;
    const uint64_t power = UINT64_C(1) << powers[below(seed, TN_COUNT(powers))];
    return (below(seed, 4) ? power : -power) + below(seed, 3) - 1;
}

/// Overwrites an aligned number. Most zeros are padding or the upper halves of numbers.
static void mutate_word(uint8_t* data, size_t size, unsigned* seed) {
    const size_t width = below(seed, 3) || size < 8 ? 4 : 8;
    if (size < width) return;
    uint8_t* word = NULL;
    for (int tries = 0; tries < 3 && (!word || *word == 0); tries++)
        word = data + below(seed, size / width) * width;
    const uint64_t number = telling_number(seed);
    memcpy(word, &number, width);
}

/// Returns where it ends; 0 if it is malformed.
static size_t read_varint(const uint8_t* data, size_t size, size_t at, uint64_t* out_value) {
    *out_value = 0;
    for (unsigned shift = 0; at < size && shift < 64; shift += 7) {
        *out_value |= (uint64_t)(data[at] & 0x7F) << shift;
        if (data[at++] < 0x80) return at;
    }
    return 0;
}

static size_t write_varint(uint8_t* out, uint64_t value) {
    size_t size = 0;
    for (; value >= 0x80; value >>= 7) out[size++] = (uint8_t)(value | 0x80);
    out[size++] = (uint8_t)value;
    return size;
}

/// A field of a protocol buffer, as offsets.
typedef struct field {
    unsigned wire;
    size_t start;
    size_t after_key;
    size_t payload;
    size_t end;
} field;

static bool read_field(const uint8_t* data, size_t size, size_t at, field* out) {
    uint64_t number = 0;
    const size_t after_key = read_varint(data, size, at, &number);
    if (!after_key || number < 8) return false;
    *out = (field){number & 7, at, after_key, after_key};
    uint64_t length = out->wire == WIRE_FIXED32 ? 4 : 8;
    if (out->wire == WIRE_VARINT || out->wire == WIRE_BYTES) {
        out->payload = read_varint(data, size, after_key, &number);
        length = out->wire == WIRE_BYTES ? number : 0;
    } else if (out->wire != WIRE_FIXED32 && out->wire != WIRE_FIXED64) {
        return false;
    }
    out->end = out->payload + length;
    return out->payload && length <= size - out->payload;
}

/// The field that holds a random byte. False if the bytes are no message.
static bool choose_field(const uint8_t* data, size_t size, unsigned* seed, field* out_field) {
    const size_t target = size ? below(seed, size) : 0;
    field next = {0};
    while (read_field(data, size, next.end, &next)) {
        if (next.start <= target) *out_field = next;
        if (next.end == size) return true;
    }
    return false;
}

static size_t mutate_message(uint8_t* data, size_t size, size_t max_size, unsigned* seed);

/// Writes what takes the place of the field to `out`, which has `room` bytes, and returns its size.
static size_t rewrite_field(const uint8_t* data, field old, uint8_t* out, size_t room,
                            unsigned* seed) {
    const size_t whole = old.end - old.start;
    const size_t key = old.after_key - old.start;
    memcpy(out, data + old.start, whole);
    const size_t choice = below(seed, 24);
    if (choice == 0) return 0;
    if (room < 2 * whole + LONGEST_VARINT) return whole;
    if (choice == 1) {
        memcpy(out + whole, out, whole);
        return 2 * whole;
    }
    if (old.wire == WIRE_VARINT) return key + write_varint(out + key, telling_number(seed));
    if (old.wire != WIRE_BYTES) {
        mutate_word(out + key, whole - key, seed);
        return whole;
    }
    uint8_t* payload =
        memcpy(out + key + LONGEST_VARINT, data + old.payload, old.end - old.payload);
    const size_t length =
        mutate_message(payload, old.end - old.payload, room - key - LONGEST_VARINT, seed);
    const size_t header = key + write_varint(out + key, length);
    memmove(out + header, payload, length);
    return header + length;
}

/// Changes, drops or repeats one field at any depth, and puts the lengths around it right.
static size_t mutate_message(uint8_t* data, size_t size, size_t max_size, unsigned* seed) {
    field old = {0};
    if (!choose_field(data, size, seed, &old)) {
        if (size % 4 || size == 0) return LLVMFuzzerMutate(data, size, max_size);
        mutate_word(data, size, seed);
        return size;
    }
    const size_t rest = size - old.end;
    const size_t room = max_size - old.start - rest;
    uint8_t* fresh = malloc(room);
    FUZZ_REQUIRE(fresh);
    const size_t length = rewrite_field(data, old, fresh, room, seed);
    memmove(data + old.start + length, data + old.end, rest);
    memcpy(data + old.start, fresh, length);
    free(fresh);
    return old.start + length + rest;
}

size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size, unsigned seed) {
    if (size < 8 || size > max_size || below(&seed, 4) == 0)
        return LLVMFuzzerMutate(data, size, max_size);
    // ONNX's models and tensors start with a number in field 1.
    if (data[0] == (1 << 3 | WIRE_VARINT) && memcmp(data + 4, "TFL3", 4) != 0)
        return mutate_message(data, size, max_size, &seed);
    if (memcmp(data, "TN", 2) != 0 && memcmp(data + 4, "TFL3", 4) != 0)
        return LLVMFuzzerMutate(data, size, max_size);
    mutate_word(data, size, &seed);
    return size;
}
