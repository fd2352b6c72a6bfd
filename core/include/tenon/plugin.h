/// Everything that a plugin needs. A plugin does not link libtenon.
///
/// The core calls a device's functions, those of its extensions too, on any thread but one at a
/// time, unless one states otherwise. A function that fails writes the cause to `why`, frees what
/// it has made, and returns `TN_NO_MEMORY`, `TN_DEVICE_ERROR`, or `TN_INVALID` for the user's
/// mistake. A plugin leaves no thread running when it is unloaded, and lets no exception out.
#ifndef TENON_PLUGIN_H
#define TENON_PLUGIN_H

#include <tenon/build_ops.h>
#include <tenon/plugin/cost.h>
#include <tenon/plugin/custom_op.h>
#include <tenon/plugin/device_buffers.h>
#include <tenon/plugin/entry.h>
#include <tenon/plugin/forecast.h>
#include <tenon/plugin/grouping.h>
#include <tenon/plugin/layout.h>
#include <tenon/plugin/memory.h>
#include <tenon/plugin/precision.h>
#include <tenon/plugin/queue.h>
#include <tenon/plugin/reader.h>
#include <tenon/plugin/tuning.h>
#include <tenon/routine.h>
#include <tenon/sizes.h>

#endif
