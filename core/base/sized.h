/// Structs that start with their size, and may come from an earlier or a later version.
#ifndef TENON_CORE_SIZED_H
#define TENON_CORE_SIZED_H

#include <tenon/node.h>

/// The size of a struct up to and with `field`.
#define TN_END_OF(type, field) (offsetof(type, field) + sizeof(((type*)0)->field))

/// Copies `source`, which may be NULL, into a struct of `size` bytes, zeroing what it lacks.
void tn_copy_in(void* destination, size_t size, const void* source);

/// The same for a table of pointers. One that the table's size cuts in two counts as absent.
void tn_copy_table(void* destination, size_t size, const void* source);

/// Whether any of the struct's bytes from `known` on is not zero.
bool tn_is_set_beyond(const void* sized, size_t known);

/// Checks a request, which may be NULL, of which this version understands `known` bytes. To ignore
/// a later field that is set would give the caller something that it did not ask for. A size that
/// was never set would make all fields count for nothing.
tn_status tn_check_request(const void* sized, size_t known, size_t alignment, const char* type,
                           tn_message* why);
#define TN_CHECK_REQUEST(type, sized, why) \
    tn_check_request((sized), sizeof(type), _Alignof(type), #type, (why))

/// The same for the two structs that keep their size, and grow into what they have reserved.
tn_status tn_check_tensor_request(const tn_tensor* tensor, tn_message* why);
tn_status tn_check_node_request(const tn_node* node, tn_message* why);

/// Declines the bits of `flags` that are not among `known`.
tn_status tn_check_flags(uint32_t flags, uint32_t known, const char* name, tn_message* why);

/// Fills as much of a caller's struct as its size says that it has.
void tn_copy_out(void* destination, const void* source, size_t size);

#endif
