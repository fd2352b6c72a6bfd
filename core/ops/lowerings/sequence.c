#include "ops/lowerings/sequence.h"

/// A step takes from 20 to 200 nodes, and planning must stay within seconds.
enum { LONGEST_SEQUENCE = 4096 };

tn_sequence tn_sequence_start(tn_builder* builder, const tn_node* node, bool time_major,
                              bool reverse) {
    const tn_tensor* x = node->inputs[0];
    tn_sequence sequence = {.builder = builder,
                            .node = node,
                            .batch = node->inputs[1]->dims[0],
                            .steps = x->rank == 2 ? 1 : x->dims[!time_major],
                            .batch_major = x->rank == 3 && !time_major,
                            .reverse = reverse};
    if (sequence.steps > LONGEST_SEQUENCE) {
        tn_build_fail(builder, TN_UNSUPPORTED, "%lld steps are too many to unroll; the limit is %d",
                      (long long)sequence.steps, LONGEST_SEQUENCE);
    }
    const int64_t features = tn_tensor_channels(x);
    if (sequence.batch_major) x = TN_TRANSPOSE(builder, x, 1, 0, 2);
    sequence.x = TN_RESHAPE(builder, x, sequence.steps * sequence.batch, features);
    sequence.results = tn_table_room(builder, sequence.steps, 1, sizeof *sequence.results);
    return sequence;
}

bool tn_sequence_continues(const tn_sequence* sequence) {
    return sequence->builder->status == TN_OK && sequence->done < sequence->steps;
}

static int64_t current_time(const tn_sequence* sequence) {
    return sequence->reverse ? sequence->steps - 1 - sequence->done : sequence->done;
}

const tn_tensor* tn_sequence_rows(const tn_sequence* sequence, const tn_tensor* all) {
    const int64_t first = current_time(sequence) * sequence->batch;
    return tn_narrow(sequence->builder, all, 0, first, sequence->batch);
}

void tn_sequence_advance(tn_sequence* sequence, const tn_tensor* result) {
    sequence->results[current_time(sequence)] = result;
    sequence->done++;
}

const tn_tensor* tn_sequence_finish(const tn_sequence* sequence) {
    tn_builder* builder = sequence->builder;
    const tn_tensor* y = sequence->node->outputs[0];
    if (builder->status != TN_OK || sequence->steps == 0) return tn_empty(builder, y);
    const tn_tensor* rows = sequence->results[0];
    if (sequence->steps > 1) {
        rows = tn_build_concat(builder, (uint32_t)sequence->steps, sequence->results, 0);
    }
    if (!sequence->batch_major) return tn_reshape_as(builder, rows, y);
    rows = TN_RESHAPE(builder, rows, sequence->steps, sequence->batch, y->dims[2]);
    return TN_TRANSPOSE(builder, rows, 1, 0, 2);
}
