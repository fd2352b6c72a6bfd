/// Memory that shows when a plugin strays outside it.
#ifndef TENON_CONFORMANCE_GUARD_H
#define TENON_CONFORMANCE_GUARD_H

#include <stdatomic.h>
#include <tenon/services.h>

/// What fresh memory holds: NaN in every float type, so that reading it spoils a result.
enum { POISON_BYTE = 0xFF };

/// An operand between guard bytes, with a page behind them that cannot be touched.
typedef struct fenced fenced;
struct fenced {
    char name[24];  ///< "input 1"
    uint8_t* data;
    size_t bytes;
    uint8_t* mapping;
    uint8_t* fence;
    uint8_t guard_byte;
    fenced* next;  ///< In the list that it was created in.
};

/// A copy of `data` that ends at the fence, so that reading past its end faults.
fenced* fenced_input(fenced** list, const char* kind, uint32_t index, const void* data,
                     size_t bytes);
/// Room for an output. It is aligned to 64 if asked, and otherwise only as its size happens to be.
fenced* fenced_output(fenced** list, uint32_t index, size_t bytes, bool aligned);
void fenced_destroy(fenced** list, fenced* buffer);

/// Whether a guard byte has changed; `*out_offset` is then its distance from the operand's start.
bool fenced_is_damaged(const fenced* buffer, ptrdiff_t* out_offset);

/// Sets the PROT_ bits of the operand and its guard bytes. Safe in a signal handler.
void fenced_protect(const fenced* buffer, int protection);

/// The buffer in `list` whose fence holds `address`, or NULL.
const fenced* fenced_find(const fenced* list, const void* address);

/// The allocator of the plugin's runtime. It poisons, guards and counts blocks, and fails on
/// demand.
typedef struct guard_allocator {
    tn_allocator base;
    atomic_long live_blocks;
    atomic_long live_bytes;
    atomic_long countdown;      ///< The allocation that takes it to 0 fails.
    atomic_long damaged_bytes;  ///< The size of the last block released with its guards changed.
    size_t largest_bytes;       ///< If it is not 0, a larger block is refused, and that is noted.
    atomic_bool has_refused;
    size_t watched_bytes;  ///< Blocks of this size are counted, and the last one is noted.
    atomic_long watched_count;
    void* _Atomic watched;
} guard_allocator;

void guard_allocator_init(guard_allocator* allocator);

#endif
