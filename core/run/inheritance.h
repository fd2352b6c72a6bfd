/// Compiled models in a forked child.
///
/// One that runs on the host's threads goes on as it is. One that has a driver or an isolated
/// backend, or that a thread was changing during the fork, is stranded: the child never touches its
/// devices, programs or lock, and compiles the model again when it is first run.
#ifndef TENON_CORE_INHERITANCE_H
#define TENON_CORE_INHERITANCE_H

#include "run/compiled.h"

/// Keeps a copy of the options that the backend set was opened with.
tn_status tn_compiled_keep_options(tn_compiled* compiled, const tn_compile_options* options,
                                   tn_message* why);

/// Ask before taking the lock.
bool tn_compiled_is_stranded(tn_compiled* compiled);

/// `compiled` itself, or what does its work in this process, which lives as long as `compiled`.
tn_status tn_compiled_in_this_process(tn_compiled* compiled, tn_compiled** out_compiled,
                                      tn_message* why);

#endif
