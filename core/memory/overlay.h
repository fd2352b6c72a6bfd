/// Deciding which slots share memory by design: views, the caller's buffers, and ops in place.
#ifndef TENON_CORE_OVERLAY_H
#define TENON_CORE_OVERLAY_H

#include "memory/slot.h"

/// Overlays `slots`, so that ops run in place, and drops the copies that this saves from the list
/// of steps.
void tn_overlay(const tn_backend_set* backend_set, tn_list* step_list, const tn_list* slots);

/// Whether the slots of a step that was resized still suit its workload.
bool tn_overlay_holds(const tn_step* step, tn_message* why);

#endif
