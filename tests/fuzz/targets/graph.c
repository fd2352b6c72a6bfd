/// Serialised graphs, through compilation to a run on ref and on the host's backend. The last byte
/// picks the input data and the options.
#include "models.h"

enum { NO_REWRITES = 1 << 4, FAST_MATH = 1 << 5, FP16 = 1 << 6 };

void fuzz_start(void) {
    fuzz_runtime();
}

void fuzz_try(const uint8_t* data, size_t size) {
    tn_message why = {""};
    tn_model* model = NULL;
    if (!fuzz_succeeded(tn_model_load_memory(fuzz_runtime(), data, size, NULL, &model, &why), &why))
        return;
    const uint8_t choice = data[size - 1];
    const uint32_t flags = choice & NO_REWRITES ? TN_COMPILE_NO_REWRITES : 0;
    const uint32_t allow =
        (choice & FAST_MATH ? TN_ALLOW_FAST_MATH : 0) | (choice & FP16 ? TN_ALLOW_FP16 : 0);
    fuzz_exercise(model, "ref", flags, allow, choice);
    fuzz_exercise(model, fuzz_host_backend(), flags, allow, choice);
    tn_model_release(model);
}
