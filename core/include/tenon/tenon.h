/// Everything that an application needs: runtime -> model -> compiled model -> context -> run.
///
/// Each object keeps alive what it was made from, so they may be released in any order. Every
/// release function ignores NULL.
#ifndef TENON_TENON_H
#define TENON_TENON_H

#include <tenon/build_ops.h>
#include <tenon/compiled.h>
#include <tenon/context.h>
#include <tenon/device_buffer.h>
#include <tenon/limits.h>
#include <tenon/model.h>
#include <tenon/plan.h>
#include <tenon/runtime.h>

#endif
