/// What an op needs of the stage that builds it.
#ifndef TFLITE_STAGING_H
#define TFLITE_STAGING_H

#include "builtins.h"
#include "schedule.h"

/// An op whose data decides its outputs' sizes, in two halves. The first reads only the `deciding`
/// inputs, and fills in `op->parts`. Part 0 is a count, which the second may read as a size.
typedef struct tfl_halves {
    tfl_emit_op* count;
    tfl_emit_op* finish;
    uint16_t deciding;  ///< A bit for each input.
    uint32_t part_count;
} tfl_halves;

/// Those of the op as a whole, whatever its types. `builtin` is NULL for a plugin's op.
reader_traits tfl_traits_of(const tfl_builtin* builtin);
/// NULL if the op has none. Its own handler needs no second stage if `deciding` are constants.
const tfl_halves* tfl_halves_of(const tfl_builtin* builtin);

#endif
