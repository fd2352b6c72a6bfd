/// The constants of "epilogue.inc": a chain of elementwise steps, as a tiny program.
#ifndef TENON_GPU_KERNELS_EPILOGUE_H
#define TENON_GPU_KERNELS_EPILOGUE_H

#define RESULT_TYPE GPU_CONSTANT(32)
#define STEP_COUNT GPU_CONSTANT(33)
/// For the operands in IN3 to IN5: a type, plus 16 times one of the SPREAD_ values.
#define OPERAND_0 GPU_CONSTANT(34)
#define OPERAND_1 GPU_CONSTANT(35)
#define OPERAND_2 GPU_CONSTANT(36)
#define MOST_OPERANDS 3
/// Constants from here on go in threes: a step's code, and the bits of its alpha and beta. The code
/// is a FUNCTION_ value, plus 256 times its first source, plus 4096 times its second.
#define FIRST_STEP 40
#define MOST_STEPS 8

/// Source 0 is the kernel's own value, and source i the result of step i, counted from 1.
#define SOURCE_OPERAND 9
#define SOURCE_ALPHA 12

/// How an operand lies over the result, seen as rows of channels.
#define SPREAD_FULL 0
#define SPREAD_CHANNELS 1
#define SPREAD_ROWS 2
#define SPREAD_SINGLE 3

#endif
