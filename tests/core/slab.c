#include "base/slab.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "fixture.h"

static void blocks_are_zeroed_and_apart_across_slabs(void** state) {
    (void)state;
    enum { COUNT = 6, BYTES = (12 << 20) + 1 };
    tn_slab* newest = NULL;
    tn_slab* slabs[COUNT];
    uint8_t* blocks[COUNT];
    for (int i = 0; i < COUNT; i++) {
        blocks[i] = tn_slab_allocate(&newest, BYTES);
        slabs[i] = newest;
        assert_non_null(blocks[i]);
        assert_int_equal((uintptr_t)blocks[i] % 64, 0);
        assert_int_equal(blocks[i][0] | blocks[i][BYTES - 1], 0);
        memset(blocks[i], i + 1, BYTES);
    }
    assert_ptr_equal(slabs[0], slabs[1]);
    assert_ptr_not_equal(slabs[0], slabs[COUNT - 1]);
    for (int i = 0; i < COUNT; i++) {
        assert_non_null(newest);
        assert_int_equal(blocks[i][0], i + 1);
        assert_int_equal(blocks[i][BYTES - 1], i + 1);
        tn_slab_release(&newest, slabs[i], blocks[i], BYTES);
    }
    assert_null(newest);
}

static void a_released_block_is_not_resident_while_its_neighbours_live(void** state) {
    (void)state;
    enum { BYTES = 1 << 20 };
    tn_slab* newest = NULL;
    uint8_t* blocks[3];
    for (int i = 0; i < 3; i++) blocks[i] = memset(tn_slab_allocate(&newest, BYTES), 1, BYTES);
    tn_slab_release(&newest, newest, blocks[1], BYTES);
    const size_t page = (size_t)sysconf(_SC_PAGESIZE);
    uint8_t* middle = blocks[1] + BYTES / 2;
    unsigned char is_resident = 1;
    assert_int_equal(mincore(middle - (uintptr_t)middle % page, page, &is_resident), 0);
    assert_false(is_resident & 1);
    assert_int_equal(blocks[0][BYTES - 1] + blocks[2][0], 2);
    tn_slab_release(&newest, newest, blocks[0], BYTES);
    tn_slab_release(&newest, newest, blocks[2], BYTES);
    assert_null(newest);
}

static void tiny_and_huge_blocks_are_left_to_the_heap(void** state) {
    (void)state;
    tn_slab* newest = NULL;
    assert_null(tn_slab_allocate(&newest, 100));
    assert_null(tn_slab_allocate(&newest, SIZE_MAX));
    assert_null(newest);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(blocks_are_zeroed_and_apart_across_slabs),
        cmocka_unit_test(a_released_block_is_not_resident_while_its_neighbours_live),
        cmocka_unit_test(tiny_and_huge_blocks_are_left_to_the_heap),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
