#include "joined.h"

#include <string.h>

tn_status gpu_joined_fill(const tn_host* host, gpu_joined* joined, tn_message* why) {
    uint8_t* at = host->allocate(host, tn_tensor_bytes(&joined->whole));
    if (!at) return tn_fail(why, TN_NO_MEMORY, "out of memory");
    joined->whole.data = at;
    for (size_t row = 0; row < joined->layout.rows; row++) {
        for (int i = 0; i < GPU_MOST_PARTS; i++) {
            const size_t bytes = joined->layout.row_bytes[i];
            const tn_tensor* part = joined->parts[i];
            if (part) memcpy(at, (const uint8_t*)part->data + row * bytes, bytes);
            at += bytes;
        }
    }
    return TN_OK;
}

void gpu_joined_empty(const tn_host* host, gpu_joined* joined) {
    host->release(host, (void*)joined->whole.data);
    joined->whole.data = NULL;
}
