/// Random ops. Each counts its draws in a state, so a new run gives new numbers, and a reset
/// repeats them. They take symbolic sizes.
#ifndef TENON_READING_RANDOM_H
#define TENON_READING_RANDOM_H

#include <tenon/build_ops.h>

/// The state of one op in one graph, which may emit that op several times. It starts as NULLs.
enum { READER_COUNTER_STATE, READER_COUNTER_NEXT, READER_COUNTER_PARTS };

/// The key for the next draw of the op `name`. `counter` has `READER_COUNTER_PARTS` entries.
const tn_tensor* reader_random_key(tn_builder* builder, const char* name, uint64_t seed,
                                   const tn_tensor** counter);

/// f32 numbers of a TN_RANDOM_ kind.
const tn_tensor* reader_random(tn_builder* builder, const tn_tensor* key, int32_t kind,
                               uint32_t rank, const int64_t* dims);
/// i32 [batch, samples]: classes that are drawn by the softmax of the floats [batch, classes].
const tn_tensor* reader_multinomial(tn_builder* builder, const tn_tensor* key,
                                    const tn_tensor* logits, tn_size samples);

#endif
