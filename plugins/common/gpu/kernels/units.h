/// The constants of "units.inc". Kernels that only move data see it as units of 1, 2 or 4 bytes.
#ifndef TENON_GPU_KERNELS_UNITS_H
#define TENON_GPU_KERNELS_UNITS_H

#define UNIT_BYTES GPU_CONSTANT(0)
/// Not 0: units are words, and every run starts at a multiple of the lanes and has no tail.
#define UNITS_ALIGNED GPU_CONSTANT(1)

#endif
