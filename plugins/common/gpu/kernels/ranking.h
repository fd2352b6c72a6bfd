/// Arg-max and top-k over x [outer, size, inner]. Passes hand each other candidates, as i32 places.
#ifndef TENON_GPU_KERNELS_RANKING_H
#define TENON_GPU_KERNELS_RANKING_H

#include "span.h"

/// Arg-max: the last of equal elements wins.
#define RANKING_LAST_WINS GPU_CONSTANT(7)

/// The sorted runs that one pass of top-k merges into one.
#define RANKING_MERGED 16

struct ranking_parameters {
    int size;  ///< The candidates of a line: those in IN1 or, in the first pass, all places.
    int inner;
    int chunk;   ///< The candidates of a chunk, or of a run.
    int places;  ///< Of a line of x.
    int largest;
    int kept;  ///< Top-k: the candidates of a merged run.
    int result_size;
    int has_values;  ///< Top-k: this is the last pass, which writes the values to OUT1.
};

#endif
