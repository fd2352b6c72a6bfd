#include "guard.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "result.h"

/// Four of the widest vectors.
enum { GUARD_BYTES = 256 };
/// Not the poison, which a kernel that overruns may well copy.
enum { GUARD_BYTE = 0xA5 };

static size_t page_size(void) {
    return (size_t)sysconf(_SC_PAGESIZE);
}

static size_t round_up(size_t value, size_t multiple) {
    return (value + multiple - 1) / multiple * multiple;
}

static const uint8_t* first_changed(const uint8_t* begin, const uint8_t* end, uint8_t value) {
    if (begin == end || (*begin == value && !memcmp(begin, begin + 1, (size_t)(end - begin) - 1))) {
        return NULL;
    }
    while (*begin == value) begin++;
    return begin;
}

static fenced* fenced_create(fenced** list, size_t bytes, size_t slack, uint8_t guard_byte) {
    const size_t open = round_up(GUARD_BYTES + bytes + slack, page_size());
    uint8_t* mapping =
        mmap(NULL, open + page_size(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED || mprotect(mapping + open, page_size(), PROT_NONE) != 0) {
        give_up("cannot map an operand");
    }
    memset(mapping, guard_byte, open);
    fenced* buffer = must_allocate(sizeof *buffer);
    *buffer = (fenced){.data = mapping + open - slack - bytes,
                       .bytes = bytes,
                       .mapping = mapping,
                       .fence = mapping + open,
                       .guard_byte = guard_byte,
                       .next = *list};
    *list = buffer;
    return buffer;
}

fenced* fenced_input(fenced** list, const char* kind, uint32_t index, const void* data,
                     size_t bytes) {
    fenced* buffer = fenced_create(list, bytes, 0, POISON_BYTE);
    snprintf(buffer->name, sizeof buffer->name, "%s %u", kind, index);
    memcpy(buffer->data, data, bytes);
    return buffer;
}

fenced* fenced_output(fenced** list, uint32_t index, size_t bytes, bool aligned) {
    const size_t slack = GUARD_BYTES + (aligned ? round_up(bytes, 64) - bytes : 0);
    fenced* buffer = fenced_create(list, bytes, slack, GUARD_BYTE);
    snprintf(buffer->name, sizeof buffer->name, "output %u", index);
    return buffer;
}

void fenced_destroy(fenced** list, fenced* buffer) {
    if (!buffer) return;
    while (*list != buffer) list = &(*list)->next;
    *list = buffer->next;
    munmap(buffer->mapping, (size_t)(buffer->fence - buffer->mapping) + page_size());
    free(buffer);
}

bool fenced_is_damaged(const fenced* buffer, ptrdiff_t* out_offset) {
    const uint8_t* changed =
        first_changed(buffer->data + buffer->bytes, buffer->fence, buffer->guard_byte);
    if (!changed) changed = first_changed(buffer->mapping, buffer->data, buffer->guard_byte);
    if (changed) *out_offset = changed - buffer->data;
    return changed != NULL;
}

void fenced_protect(const fenced* buffer, int protection) {
    mprotect(buffer->mapping, (size_t)(buffer->fence - buffer->mapping), protection);
}

const fenced* fenced_find(const fenced* list, const void* address) {
    for (; list; list = list->next) {
        if ((uintptr_t)address - (uintptr_t)list->fence < page_size()) return list;
    }
    return NULL;
}

/// Lies just before a block's leading guard.
typedef struct block_header {
    void* start;
    size_t bytes;
} block_header;

static void* guarded_allocate(tn_allocator* base, size_t bytes, size_t alignment) {
    guard_allocator* allocator = (guard_allocator*)base;
    if (atomic_fetch_sub(&allocator->countdown, 1) == 1 || bytes > PTRDIFF_MAX / 2) return NULL;
    if (allocator->largest_bytes && bytes > allocator->largest_bytes) {
        allocator->has_refused = true;
        return NULL;
    }
    if (alignment < sizeof(block_header)) alignment = sizeof(block_header);
    const size_t lead = round_up(sizeof(block_header) + GUARD_BYTES, alignment);
    uint8_t* start = aligned_alloc(alignment, round_up(lead + bytes + GUARD_BYTES, alignment));
    if (!start) return NULL;
    uint8_t* block = start + lead;
    ((block_header*)(block - GUARD_BYTES))[-1] = (block_header){start, bytes};
    memset(block - GUARD_BYTES, GUARD_BYTE, GUARD_BYTES);
    memset(block, POISON_BYTE, bytes);
    memset(block + bytes, GUARD_BYTE, GUARD_BYTES);
    allocator->live_blocks++;
    allocator->live_bytes += (long)bytes;
    if (bytes == allocator->watched_bytes) {
        allocator->watched_count++;
        allocator->watched = block;
    }
    return block;
}

static void guarded_release(tn_allocator* base, void* memory) {
    guard_allocator* allocator = (guard_allocator*)base;
    uint8_t* block = memory;
    if (!block) return;
    const block_header header = ((block_header*)(block - GUARD_BYTES))[-1];
    const uint8_t* end = block + header.bytes;
    if (first_changed(block - GUARD_BYTES, block, GUARD_BYTE) ||
        first_changed(end, end + GUARD_BYTES, GUARD_BYTE)) {
        allocator->damaged_bytes = (long)header.bytes;
    }
    allocator->live_blocks--;
    allocator->live_bytes -= (long)header.bytes;
    free(header.start);
}

void guard_allocator_init(guard_allocator* allocator) {
    *allocator =
        (guard_allocator){.base = {sizeof allocator->base, guarded_allocate, guarded_release}};
}
