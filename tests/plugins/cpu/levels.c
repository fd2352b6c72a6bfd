#include "levels.h"

#include <math.h>
#include <sys/mman.h>

/// A multiple of every page size.
#define SLOT_BYTES ((size_t)1 << 20)

static const cpu_level* current;

static int give_kernels(void** state) {
    *state = (void*)current->stream;
    return 0;
}

const cpu_level* current_level(void) {
    return current;
}

static int run_at(const cpu_level* level, const struct CMUnitTest* tests, size_t count) {
    print_message("Level %s\n", level->name);
    current = level;
    return _cmocka_run_group_tests(level->name, tests, count, give_kernels, NULL);
}

int run_at_every_level(const struct CMUnitTest* tests, size_t count) {
    int failures = 0;
    for (const cpu_level* level = cpu_levels; level < cpu_levels + cpu_level_count; level++) {
        if (level->is_available()) {
            failures += run_at(level, tests, count);
        } else {
            print_message("Level %s is skipped: it needs %s\n", level->name, level->instructions);
        }
    }
#ifdef HAVE_SIMDE
    extern const cpu_stream_kernels cpu_stream_kernels_simde;
    extern const cpu_dense_kernels cpu_dense_kernels_simde;
    static const cpu_level emulated = {"avx512, emulated", .dense = &cpu_dense_kernels_simde,
                                       .stream = &cpu_stream_kernels_simde};
    failures += run_at(&emulated, tests, count);
#endif
    return failures;
}

void* fenced_bytes(size_t slot, size_t bytes) {
    static char* slots[4];
    assert_true(bytes <= SLOT_BYTES);
    if (!slots[slot]) {
        slots[slot] = mmap(NULL, 2 * SLOT_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        assert_int_equal(mprotect(slots[slot], SLOT_BYTES, PROT_READ | PROT_WRITE), 0);
    }
    return slots[slot] + SLOT_BYTES - bytes;
}

float* fenced_floats(size_t slot, size_t count) {
    float* values = fenced_bytes(slot, count * sizeof(float));
    uint64_t seed = count * 4 + slot;
    fill_randomly(&seed, values, (int64_t)count);
    for (size_t i = 0; i < count; i++) values[i] *= 4;
    return values;
}

void assert_within(float actual, double expected, double allowed) {
    const float rounded = (float)expected;
    if (actual == rounded || (isnan(actual) && isnan(expected))) return;
    if (isfinite(rounded) && fabs(actual - expected) <= allowed) return;
    fail_msg("%.9g is not within %.3g of %.9g", actual, allowed, expected);
}
