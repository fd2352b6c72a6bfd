/// Reproducers: read and, as `tenon conform` would, run on ref and judged on the host's backend.
#include "conformance/reproducer/reproducer.h"

#include <common/fnv.h>
#include <stdlib.h>

#include "conformance/reproducer/excerpt.h"
#include "models.h"

void fuzz_start(void) {
    fuzz_runtime();
}

/// No mutation would find the checksum, so it is put right, unless the last byte is odd.
static const char* sealed_file(const uint8_t* data, size_t size) {
    uint64_t checksum = 0;
    if (size < sizeof checksum || data[size - 1] % 2) return fuzz_file(data, size);
    uint8_t* copy = malloc(size);
    FUZZ_REQUIRE(copy);
    const size_t covered = size - sizeof checksum;
    checksum = fnv64(data, covered);
    memcpy(mempcpy(copy, data, covered), &checksum, sizeof checksum);
    const char* path = fuzz_file(copy, size);
    free(copy);
    return path;
}

/// True as well of a graph that cannot be planned, whose replay ends early.
static bool is_brief(byte_span graph) {
    const tn_compile_options options = {sizeof options, TN_COMPILE_NO_REWRITES, 0, 1, "ref"};
    tn_model* model = NULL;
    tn_compiled* compiled = NULL;
    tn_context* context = NULL;
    const tn_plan* plan = NULL;
    const bool brief =
        tn_model_load_memory(fuzz_runtime(), graph.data, graph.size, NULL, &model, NULL) != TN_OK ||
        tn_compile(model, &options, &compiled, NULL) != TN_OK ||
        tn_context_create(compiled, &context, NULL) != TN_OK ||
        tn_context_plan(context, &plan, NULL) != TN_OK || fuzz_is_brief(plan);
    tn_context_release(context);
    tn_compiled_release(compiled);
    tn_model_release(model);
    return brief;
}

static void replay(reproducer source) {
    source.backend = fuzz_host_backend();
    source.threads = 1;  // Threads would make coverage differ between tries of one input.
    excerpt expected;
    tn_message why = {""};
    if (fuzz_succeeded(excerpt_compute(&expected, &source, fuzz_runtime(), "ref", &why), &why)) {
        case_result result = {0};
        excerpt_describe(&expected, result.graph, sizeof result.graph);
        excerpt_judge(&expected, fuzz_runtime(), NULL, NULL, &result);
        FUZZ_REQUIRE(result.outcome == OUTCOME_PASSED || result.message[0]);
    }
    excerpt_release(&expected);
}

void fuzz_try(const uint8_t* data, size_t size) {
    reproducer_file file;
    tn_message why = {""};
    const tn_status status = reproducer_read(sealed_file(data, size), &file, &why);
    if (fuzz_succeeded(status, &why) && is_brief(file.contents.graph)) replay(file.contents);
    reproducer_file_release(&file);
}
