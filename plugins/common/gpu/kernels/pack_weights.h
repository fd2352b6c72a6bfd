/// Packs a batch of matrices into panels of columns, with zeros past their last column and term.
#ifndef TENON_GPU_KERNELS_PACK_WEIGHTS_H
#define TENON_GPU_KERNELS_PACK_WEIGHTS_H

struct pack_weights_parameters {
    int source_columns;
    int source_terms;
    int column_stride;  ///< Of the source, in elements.
    int term_stride;
    int columns;  ///< `source_columns`, or twice that to repeat them.
    int terms;
    int panel_columns;
    int panels;
};

#define SOURCE_TYPE GPU_CONSTANT(0)
#define PACKED_TYPE GPU_CONSTANT(1)

#endif
