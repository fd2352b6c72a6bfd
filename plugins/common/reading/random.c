#include "random.h"

#include <tenon/numerics/random.h>

#include "axes.h"

static uint64_t hash_name(const char* name) {
    uint64_t hash = 0;
    for (; *name; name++) hash = tn_random_mix(hash + (unsigned char)*name);
    return hash;
}

const tn_tensor* reader_random_key(tn_builder* builder, const char* name, uint64_t seed,
                                   const tn_tensor** counter) {
    const uint64_t hash = hash_name(name);
    if (!counter[READER_COUNTER_STATE]) {
        char state[128];
        snprintf(state, sizeof state, "draws of %.90s (%016llx)", name, (unsigned long long)hash);
        counter[READER_COUNTER_STATE] = counter[READER_COUNTER_NEXT] =
            builder->state(builder, state, tn_build_scalar(builder, TN_I64, 0));
    }
    const tn_tensor* draws = counter[READER_COUNTER_NEXT];
    counter[READER_COUNTER_NEXT] = tn_build_binary_scalar(builder, TN_BINARY_ADD, draws, 1);
    builder->update_state(builder, counter[READER_COUNTER_STATE], counter[READER_COUNTER_NEXT]);
    const uint64_t first = tn_random_mix(hash + tn_random_mix(seed));
    return tn_build_binary(builder, TN_BINARY_ADD, draws,
                           tn_build_constant(builder, TN_I64, 0, NULL, &first));
}

const tn_tensor* reader_random(tn_builder* builder, const tn_tensor* key, int32_t kind,
                               uint32_t rank, const int64_t* dims) {
    tn_random_desc desc = {sizeof desc, kind, rank};
    for (uint32_t axis = 0; axis < rank; axis++) desc.dims[axis] = dims[axis];
    return tn_build_op(builder, TN_OP_RANDOM, &desc, 1, &key);
}

const tn_tensor* reader_multinomial(tn_builder* builder, const tn_tensor* key,
                                    const tn_tensor* logits, tn_size samples) {
    const tn_tensor* largest = tn_build_reduce(builder, TN_REDUCE_MAX, logits, 1U << 1, true);
    const tn_tensor* odds = tn_build_unary(
        builder, TN_UNARY_EXP, tn_build_binary(builder, TN_BINARY_SUB, logits, largest));
    const tn_tensor* ends =
        tn_build_op(builder, TN_OP_CUMSUM, TN_DESC(tn_cumsum_desc, .axis = 1), 1, &odds);
    const tn_tensor* total = tn_build_reduce(builder, TN_REDUCE_MAX, ends, 1U << 1, true);
    const tn_tensor* draws =
        reader_random(builder, key, TN_RANDOM_UNIFORM, 2, (int64_t[]){logits->dims[0], samples});
    draws =
        tn_build_binary(builder, TN_BINARY_MUL, tn_build_cast(builder, draws, total->dtype), total);
    const tn_tensor* passed =
        tn_build_compare(builder, TN_COMPARE_LESS_EQUAL, reader_insert_axis(builder, ends, 1),
                         reader_insert_axis(builder, draws, 2));
    return tn_build_reduce(builder, TN_REDUCE_SUM, tn_build_cast(builder, passed, TN_I32), 1U << 2,
                           false);
}
