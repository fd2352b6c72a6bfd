/// Optional helpers for writing a plugin. Link the static library tenon-kit of the same release as
/// these headers: its structs never cross the ABI, and so have no `struct_size`. The rules of
/// <tenon/status.h> hold here too. Thread: any, several at once, on different arguments.
#ifndef TENON_KIT_H
#define TENON_KIT_H

#include <tenon/kit/arithmetic.h>
#include <tenon/kit/atomic_file.h>
#include <tenon/kit/elements.h>
#include <tenon/kit/factory.h>
#include <tenon/kit/fixed_point.h>
#include <tenon/kit/functions.h>
#include <tenon/kit/half.h>
#include <tenon/kit/indexing.h>
#include <tenon/kit/initialisers.h>
#include <tenon/kit/kernels.h>
#include <tenon/kit/options.h>
#include <tenon/kit/ranking.h>
#include <tenon/kit/tensor_map.h>
#include <tenon/kit/text.h>
#include <tenon/kit/tuning.h>
#include <tenon/numerics/quantize.h>
#include <tenon/numerics/resize.h>
#include <tenon/plugin.h>

#endif
