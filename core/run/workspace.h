/// The memory and queues of one context, which all its specialisations share.
#ifndef TENON_CORE_WORKSPACE_H
#define TENON_CORE_WORKSPACE_H

#include "compile/program.h"
#include "run/demand.h"

typedef struct tn_workspace {
    tn_backend_set* backend_set;
    uint64_t generation;  ///< Changes whenever an arena moves.
    size_t capacity[TN_SPACE_COUNT];
    tn_demand demand[TN_SPACE_COUNT];
    uint8_t* host;
    struct tn_shared_memory* shared;  ///< What `host` lies in, if devices import it.
    /// By backend: its arena, or its import of the host's.
    tn_buffer* buffers[TN_MOST_BACKENDS];
    tn_queue* queues[TN_MOST_BACKENDS];
    bool has_queue[TN_MOST_BACKENDS];
} tn_workspace;

/// Counts a run that needs `arena_bytes` in each space. Returns the mask of the spaces whose
/// arenas have long been too large.
uint32_t tn_workspace_count_run(tn_workspace* workspace, const size_t* arena_bytes);

/// Makes it large enough for `program`. Call these with the compiled model's lock held.
tn_status tn_workspace_reserve(tn_workspace* workspace, const tn_program* program, tn_message* why);
/// Gives back the arenas of the mask `spaces`. `tn_workspace_reserve` then makes smaller ones.
void tn_workspace_trim(tn_workspace* workspace, uint32_t spaces);
/// Gives back the device memory of the mask `backends`.
void tn_workspace_vacate(tn_workspace* workspace, uint32_t backends);
void tn_workspace_release(tn_workspace* workspace);

#endif
