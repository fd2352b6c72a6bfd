/// What C and GLSL agree on: bindings, and the specialisation constants after a launch's own.
#ifndef TENON_VULKAN_SHADERS_INTERFACE_H
#define TENON_VULKAN_SHADERS_INTERFACE_H

#define ID_LOCAL_X 64
#define ID_LOCAL_Y 65
#define ID_LOCAL_Z 66
#define ID_COOPERATIVE 67
/// The device may turn a subnormal f16 into 0 when it widens it.
#define ID_FLUSHES_F16 68
/// Inputs are read as texel buffers.
#define ID_FETCHES_TEXELS 69
/// Shaders can store 8 and 16 bits.
#define ID_SMALL_STORAGE 70
/// The product of the local sizes.
#define ID_GROUP_ITEMS 71
/// The local sizes above are 1, and the real ones are pushed: see LOCAL_BITS.
#define ID_PUSHES_LOCAL 72
/// packHalf2x16() rounds to nearest, ties to even, and keeps subnormals.
#define ID_ROUNDS_F16 73
/// The device's sizes for the type of matrix that the launch uses.
#define ID_MATRIX_ROWS 74
#define ID_MATRIX_COLUMNS 75
#define ID_MATRIX_TERMS 76
#define ID_MATRIX_ITEMS 77
#define ID_COUNT 78

/// Where the local sizes are pushed, each word of the origin has the binary logarithm of one in
/// this many bits, and the number of the first group above them.
#define LOCAL_BITS 4

/// A slot's storage buffer has the slot's number. Each input is also two texel buffers, of single
/// words and of four.
#define BINDING_WORD_TEXELS 8
#define BINDING_QUAD_TEXELS 14
#define BINDING_COUNT 20

#endif
