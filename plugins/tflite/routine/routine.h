/// The routine of a model in which data decides a size, or that has branches or loops.
#ifndef TFLITE_ROUTINE_ROUTINE_H
#define TFLITE_ROUTINE_ROUTINE_H

#include "../walk.h"
#include "arena.h"

/// Sets `source->routine`, unless one graph will do. The file has been surveyed, and `source` has
/// its inputs and outputs. The routine lives in `arena`, which is empty before.
tn_status tfl_find_routine(tfl_file* file, const tfl_entry* entry, tn_source* source,
                           reader_arena* arena, tn_message* why);

#endif
