/// Looks the codes of IN0 up in IN1. A work-item has one vector.
#ifndef TENON_GPU_KERNELS_CODE_TABLE_H
#define TENON_GPU_KERNELS_CODE_TABLE_H

struct code_table_parameters {
    int count;
    int lowest;  ///< The code of the first entry.
};

#define TABLE_X_TYPE GPU_CONSTANT(0)
#define TABLE_ENTRY_TYPE GPU_CONSTANT(1)  ///< An integer type of the entries' size.
#define TABLE_WHOLE GPU_CONSTANT(2)       ///< The count is a multiple of LANES.

#endif
