/// The memory and queues of one context, which all its specialisations share. They only grow.
#ifndef TENON_CORE_WORKSPACE_H
#define TENON_CORE_WORKSPACE_H

#include "compile/program.h"

typedef struct tn_workspace {
    tn_backend_set* backend_set;
    uint64_t generation;  ///< Changes whenever an arena moves.
    size_t capacity[TN_SPACE_COUNT];
    uint8_t* host;
    struct tn_shared_memory* shared;  ///< What `host` lies in, if devices import it.
    /// By backend: its arena, or its import of the host's.
    tn_buffer* buffers[TN_MOST_BACKENDS];
    tn_queue* queues[TN_MOST_BACKENDS];
    bool has_queue[TN_MOST_BACKENDS];
} tn_workspace;

/// Makes it large enough for `program`. Call these with the compiled model's lock held.
tn_status tn_workspace_reserve(tn_workspace* workspace, const tn_program* program, tn_message* why);
/// Gives back the device memory of the backends in the mask `failed`.
void tn_workspace_vacate(tn_workspace* workspace, uint32_t failed);
void tn_workspace_release(tn_workspace* workspace);

#endif
