// The ops that draw random numbers.
#include "random.h"

#include "builtins.h"

/// A subgraph that is called several times emits one operator as often.
typedef struct tfl_counter {
    struct tfl_counter* next;
    char name[48];
    const tn_tensor* parts[READER_COUNTER_PARTS];
} tfl_counter;

static const tn_tensor* next_key(tfl_op* op) {
    enum { RANDOM_SEED = 0, RANDOM_SEED_2 = 1 };
    tfl_counter wanted = {op->emitter->counters};
    snprintf(wanted.name, sizeof wanted.name, "tensor %lld of subgraph %u",
             (long long)fb_int_at(op->source.outputs, 0), op->frame->index);
    tfl_counter* counter = op->emitter->counters;
    while (counter && strcmp(counter->name, wanted.name) != 0) counter = counter->next;
    if (!counter) {
        counter = tfl_allocate(op->emitter, 1, sizeof *counter);
        if (!counter) return tn_build_scalar(op->builder, TN_I64, 0);
        *counter = wanted;
        op->emitter->counters = counter;
    }
    const uint64_t first = fb_long(op->source.options, RANDOM_SEED);
    const uint64_t second = fb_long(op->source.options, RANDOM_SEED_2);
    const uint64_t seed =
        first || second ? first ^ (second << 32 | second >> 32) : op->builder->seed;
    return reader_random_key(op->builder, counter->name, seed, counter->parts);
}

const tn_tensor* tfl_random(tfl_op* op) {
    const tn_tensor type = tfl_output_type(op, 0);
    if (type.dtype != TN_F32) return tfl_refuse(op, "its result must be FLOAT32");
    const tn_tensor shape = tfl_input_shape(op, 0, &type);
    return reader_random(op->builder, next_key(op), op->kind, shape.rank, shape.dims);
}

const tn_tensor* tfl_multinomial(tfl_op* op) {
    const tn_tensor* logits = tfl_real(op->builder, tfl_ranked_input(op, 0, 2));
    const tn_tensor* classes =
        reader_multinomial(op->builder, next_key(op), logits, tfl_input_size(op, 1));
    return tn_build_cast(op->builder, classes, tfl_output_type(op, 0).dtype);
}
