/// What a fuzz target defines, and what all of them share.
#ifndef TENON_TESTS_FUZZ_TARGET_H
#define TENON_TESTS_FUZZ_TARGET_H

#include <tenon/status.h>

/// Each target defines these two. `fuzz_start` runs once, and loads any plugins, as libFuzzer
/// follows only the code that is loaded by then.
void fuzz_start(void);
void fuzz_try(const uint8_t* data, size_t size);

/// Reports a broken promise as a finding.
_Noreturn void fuzz_abort(const char* promise, const char* file, int line);
#define FUZZ_REQUIRE(promise) ((promise) ? (void)0 : fuzz_abort(#promise, __FILE__, __LINE__))

/// Says how far an input has got, if TENON_FUZZ_VERBOSE is set.
void fuzz_note(const char* text);

/// Whether `status` is `TN_OK`. If not, it requires a reason in `why`, and wipes it.
bool fuzz_succeeded(tn_status status, tn_message* why);

/// The path of a file in memory that holds these bytes until the next call.
const char* fuzz_file(const void* data, size_t size);

#endif
