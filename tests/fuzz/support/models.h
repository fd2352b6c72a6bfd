/// Taking a model that may be anything through compilation to a run.
#ifndef TENON_TESTS_FUZZ_MODELS_H
#define TENON_TESTS_FUZZ_MODELS_H

#include <tenon/tenon.h>

#include "target.h"

/// A runtime with ref, the host's backend and the readers, and limits that keep each input brief.
/// Every call gives the same one.
tn_runtime* fuzz_runtime(void);

/// The id of the vectorised backend of this CPU, or else "ref".
const char* fuzz_host_backend(void);

/// Whether running the plan takes a moment at most. A model may ask for any amount of work.
bool fuzz_is_brief(const tn_plan* plan);

/// Compiles the model, plans it and, if that is brief, runs it. A model with stages is run several
/// times, and cancelled once it has done as much work. `seed` picks the symbolic sizes and the
/// input data. Any step may fail, but with a reason.
void fuzz_exercise(tn_model* model, const char* backend, uint32_t flags, uint32_t allow,
                   uint8_t seed);

/// Opens the bytes, and exercises them on ref if they are a model in this format.
void fuzz_reader(const char* format, const uint8_t* data, size_t size);

#endif
