/// The kit offers the arithmetic that the lowerings use, so that a backend gives the same bits.
#include <tenon/numerics/resize.h>
