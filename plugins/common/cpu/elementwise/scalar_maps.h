/// The maps that are not vectorised: integers, f64, and the f32 functions that models seldom use.
/// Each reads `kind`, `from` and `to` in its parameters.
#ifndef TENON_CPU_SCALAR_MAPS_H
#define TENON_CPU_SCALAR_MAPS_H

#include "map.h"

cpu_map cpu_float_unary;
cpu_map cpu_float_binary;
cpu_map cpu_f64_compare;
cpu_map cpu_f64_clamp;
cpu_map cpu_integer_unary;
cpu_map cpu_integer_binary;
cpu_map cpu_integer_compare;
cpu_map cpu_integer_clamp;
cpu_map cpu_scalar_cast;
cpu_map cpu_scalar_select;

#endif
