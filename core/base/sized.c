#include "base/sized.h"

static size_t size_of(const void* sized) {
    return sized ? *(const uint32_t*)sized : 0;
}

static void copy_prefix(void* destination, size_t size, const void* source, size_t given) {
    memset(destination, 0, size);
    if (given) memcpy(destination, source, given < size ? given : size);
    *(uint32_t*)destination = (uint32_t)size;
}

void tn_copy_in(void* destination, size_t size, const void* source) {
    copy_prefix(destination, size, source, size_of(source));
}

void tn_copy_table(void* destination, size_t size, const void* source) {
    copy_prefix(destination, size, source, size_of(source) / sizeof(void*) * sizeof(void*));
}

bool tn_is_set_beyond(const void* sized, size_t known) {
    const uint8_t* bytes = sized;
    uint8_t bits = 0;
    for (size_t at = known, size = size_of(sized); at < size; at++) bits |= bytes[at];
    return bits != 0;
}

static tn_status wrong_size(const void* sized, const char* type, tn_message* why) {
    return tn_fail(why, TN_INVALID, "%s has a struct_size of %zu; set it to the struct's size",
                   type, size_of(sized));
}

tn_status tn_check_request(const void* sized, size_t known, size_t alignment, const char* type,
                           tn_message* why) {
    // No struct will come near this, so a larger size is memory that was never set.
    enum { LARGEST = 4096 };
    if (!sized) return TN_OK;
    const size_t size = size_of(sized);
    // A size in the middle of a pointer would leave half of it.
    const bool is_whole = size && size % alignment == 0;
    if (!is_whole || size > LARGEST) return wrong_size(sized, type, why);
    if (!tn_is_set_beyond(sized, known)) return TN_OK;
    return tn_decline(why,
                      "%s has a field set that ABI %d.%d lacks. Zero the struct before you fill "
                      "it, or update Tenon.",
                      type, TN_ABI_MAJOR, TN_ABI_MINOR);
}

tn_status tn_check_tensor_request(const tn_tensor* tensor, tn_message* why) {
    if (tensor && tensor->struct_size != sizeof *tensor)
        return wrong_size(tensor, "tn_tensor", why);
    return tn_check_request(tensor, offsetof(tn_tensor, reserved), 1, "tn_tensor", why);
}

tn_status tn_check_node_request(const tn_node* node, tn_message* why) {
    if (node->struct_size != sizeof *node) return wrong_size(node, "tn_node", why);
    return tn_check_request(node, offsetof(tn_node, reserved), 1, "tn_node", why);
}

tn_status tn_check_flags(uint32_t flags, uint32_t known, const char* name, tn_message* why) {
    if (!(flags & ~known)) return TN_OK;
    return tn_decline(why, "%s has the bits 0x%x, which ABI %d.%d lacks. Update Tenon.", name,
                      flags & ~known, TN_ABI_MAJOR, TN_ABI_MINOR);
}

void tn_copy_out(void* destination, const void* source, size_t size) {
    if (size_of(destination) >= sizeof(uint32_t))
        copy_prefix(destination, size_of(destination), source, size);
}
