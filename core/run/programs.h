/// The programs that a compiled model keeps. Call all of this with its lock held.
#ifndef TENON_CORE_PROGRAMS_H
#define TENON_CORE_PROGRAMS_H

#include "compile/resize.h"
#include "run/compiled.h"

/// The program for these inputs that does without `failures`, made if need be. `failures` is as it
/// was afterwards.
tn_status tn_compiled_acquire(tn_compiled* compiled, tn_stage* stage, const tn_tensor* inputs,
                              const tn_buffer_spaces* spaces, tn_failures* failures,
                              tn_program** out_program, tn_message* why);
void tn_program_release(tn_program* program);

/// Whether a program that the caller has acquired, and nobody else, can be resized to these inputs.
bool tn_program_can_follow(const tn_program* program, const tn_tensor* inputs,
                           const tn_buffer_spaces* spaces, const tn_failures* failures);

/// Drops the spoilt programs from the cache, and others until at most `kept` are left.
void tn_trim_programs(tn_stage* stage, uint32_t kept);

#endif
