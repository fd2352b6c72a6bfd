/// Optional helpers for writing a plugin. Link the static library tenon-kit.
#ifndef TENON_KIT_H
#define TENON_KIT_H

#include <tenon/kit/arithmetic.h>
#include <tenon/kit/elements.h>
#include <tenon/kit/factory.h>
#include <tenon/kit/fixed_point.h>
#include <tenon/kit/functions.h>
#include <tenon/kit/half.h>
#include <tenon/kit/indexing.h>
#include <tenon/kit/kernels.h>
#include <tenon/kit/options.h>
#include <tenon/kit/quantize.h>
#include <tenon/kit/ranking.h>
#include <tenon/kit/resize.h>
#include <tenon/kit/tensor_map.h>
#include <tenon/kit/tuning.h>
#include <tenon/plugin.h>

#endif
