/// A launch whose X counts what X and Y otherwise do. lavapipe fills its vectors along X alone.
#ifndef TENON_GPU_KERNELS_FLAT_H
#define TENON_GPU_KERNELS_FLAT_H

#define IS_FLAT GPU_CONSTANT(31)

/// An item's position, where `across` items make a line.
#define FLAT_X(across) (IS_FLAT != 0 ? GLOBAL_X - GLOBAL_X / (across) * (across) : GLOBAL_X)
#define FLAT_Y(across) (IS_FLAT != 0 ? GLOBAL_X / (across) : GLOBAL_Y)

#endif
