/// Constants side by side, which ops take for one tensor. They are put together only to be packed.
#ifndef TENON_GPU_JOINED_H
#define TENON_GPU_JOINED_H

#include <tenon/plugin.h>

enum { GPU_MOST_PARTS = 3 };

typedef struct gpu_joined {
    tn_tensor whole;                         ///< It has its `data` only while it is packed.
    const tn_tensor* parts[GPU_MOST_PARTS];  ///< NULL stands for zeros.
    /// It joins the tag of whatever is packed from the whole.
    struct gpu_joining {
        size_t rows;
        size_t row_bytes[GPU_MOST_PARTS];  ///< Each part's share of a row.
    } layout;
} gpu_joined;

/// Gives the whole its data, from that of the parts.
tn_status gpu_joined_fill(const tn_host* host, gpu_joined* joined, tn_message* why);

/// Frees that, if it is there.
void gpu_joined_empty(const tn_host* host, gpu_joined* joined);

#endif
