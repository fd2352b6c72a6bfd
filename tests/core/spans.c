#include "run/spans.h"

#include "fixture.h"

enum { MOST_INPUTS = 40, ROOM = 400 };

static bool overlaps(const tn_tensor* input, const uint8_t* memory, size_t bytes) {
    const uint8_t* data = input->data;
    for (int64_t i = 0; i < input->dims[0]; i++) {
        if (data + i >= memory && data + i < memory + bytes) return true;
    }
    return false;
}

static void an_overlap_is_found_exactly_where_there_is_one(void** state) {
    (void)state;
    static const uint8_t room[2 * ROOM];
    for (uint64_t seed = 0; seed < 200; seed++) {
        uint64_t random = seed;
        const uint32_t count = (uint32_t)seed % MOST_INPUTS;
        tn_tensor inputs[MOST_INPUTS];
        tn_span spans[MOST_INPUTS];
        for (uint32_t i = 0; i < count; i++) {
            inputs[i] = tn_tensor_of(TN_U8, 1, (int64_t[]){random_below(&random, i ? 8 : 60)});
            inputs[i].data = room + random_below(&random, ROOM);
        }
        tn_spans_of(inputs, count, spans);
        for (const uint8_t* memory = room; memory < room + ROOM; memory++) {
            const size_t bytes = random_below(&random, 5);
            bool expected = false;
            for (uint32_t i = 0; i < count; i++) expected |= overlaps(&inputs[i], memory, bytes);
            const tn_tensor* found = tn_spans_find(spans, count, memory, bytes);
            assert_true(found ? overlaps(found, memory, bytes) : !expected);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_overlap_is_found_exactly_where_there_is_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
