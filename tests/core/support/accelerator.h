/// The backend "accelerator": negation and same-shape addition in f32, in buffers of its own, on a
/// queue that does nothing until it is waited for. So a missing transfer or wait shows.
///
/// Options, each 0 or 1: `import` (it shares the host's memory), `reject` (grouping hands additions
/// back), `group` (its whole partition is one group), `cycle` (it groups only the first and last
/// node), `fail` (every wait reports an error), `lie` (its factory declines).
/// A test may also make the next waits of all devices fail.
#ifndef TENON_TESTS_ACCELERATOR_H
#define TENON_TESTS_ACCELERATOR_H

#include <tenon/plugin.h>

extern int accelerator_failing_waits;
extern const tn_plugin accelerator_plugin;

#endif
