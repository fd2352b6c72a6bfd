/// Everything that a plugin needs. A plugin does not link libtenon.
#ifndef TENON_PLUGIN_H
#define TENON_PLUGIN_H

#include <tenon/build_ops.h>
#include <tenon/plugin/cost.h>
#include <tenon/plugin/custom_op.h>
#include <tenon/plugin/entry.h>
#include <tenon/plugin/grouping.h>
#include <tenon/plugin/isolation.h>
#include <tenon/plugin/memory.h>
#include <tenon/plugin/queue.h>
#include <tenon/plugin/reader.h>
#include <tenon/plugin/tuning.h>

#endif
