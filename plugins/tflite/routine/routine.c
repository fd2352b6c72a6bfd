#include "routine.h"

#include "regions.h"
#include "steps.h"

/// Has the last stage make state of what the run has assigned.
static void keep_variables(tfl_schedule* s) {
    const uint32_t last = reader_last_stage(s->base.region);
    for (size_t index = 0; index < s->variables.count; index++) {
        tfl_storage* variable = s->variables.items[index];
        if (!variable->latest) continue;
        tfl_work work = {TFL_KEEP};
        reader_push(&s->base, &work.variables, variable);
        reader_wire* done = *tfl_add_step(s, "a variable", work, (reader_traits){0}, 0, NULL, 1);
        // So the stage that writes its result does the work.
        done->step->is_repeated = true;
        reader_add_write(&s->base, done, reader_new_variable(&s->base, done->name), last);
    }
}

/// NULL if one graph will do.
static const tn_routine* make_routine(tfl_schedule* s) {
    s->read = reader_reserve(&s->base, s->file->subgraphs.count, sizeof *s->read);
    reader_wire** outputs = tfl_walk_entry(s, reader_start_routine(&s->base));
    tfl_check_file(s);
    if (!s->base.has_stages) return NULL;
    keep_variables(s);
    return reader_finish_routine(&s->base, outputs);
}

/// `s` lives in `arena`, which then holds all that the reading has made.
static tn_status read_model(tfl_schedule* s, tn_source* source, reader_arena* arena) {
    if (setjmp(s->base.failure) == 0) source->routine = make_routine(s);
    *arena = s->base.arena;
    return s->base.status;
}

/// Sets `out_needs_regions` if it has unrolled a loop, and yet one graph will not do.
static tn_status try_reading(const tfl_schedule* start, tn_source* source, reader_arena* arena,
                             bool* out_needs_regions) {
    tfl_schedule* s = reader_allocate(arena, 1, sizeof *s);
    if (!s) return tn_fail(start->base.why, TN_NO_MEMORY, "out of memory for a TFLite model");
    *s = *start;
    s->base.arena = *arena;
    const tn_status status = read_model(s, source, arena);
    if (s->has_unrolled && status != TN_NO_MEMORY && (status != TN_OK || source->routine)) {
        *out_needs_regions = true;
        source->routine = NULL;
    }
    if (!source->routine) reader_arena_release(arena);
    return status;
}

tn_status tfl_find_routine(tfl_file* file, const tfl_entry* entry, tn_source* source,
                           reader_arena* arena, tn_message* why) {
    // A file has more bytes than operands, but a small one may call a subgraph many times.
    enum { FREE_STEPS = 1 << 18 };
    tfl_schedule start = {{source, .why = why, .emit = tfl_emit_stage},
                          file,
                          entry,
                          .steps_left = FREE_STEPS + (int64_t)file->buffer.size,
                          .unrolls = true};
    bool needs_regions = false;
    const tn_status status = try_reading(&start, source, arena, &needs_regions);
    start.unrolls = false;
    return needs_regions ? try_reading(&start, source, arena, &needs_regions) : status;
}
