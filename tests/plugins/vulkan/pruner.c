/// What the pruner does with instructions that it does not know. No driver is involved.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
// After the headers that it needs.
#include <cmocka.h>
#include <stdlib.h>

#include "shaders/interface.h"
#include "spirv/instructions.h"
#include "spirv/prune.h"

enum { VOID = 1, SIGNATURE, MAIN, ENTRY, SUMS, ZERO, FIRST, SECOND, BOUND };
enum { OP_TYPE_FUNCTION = 33, OP_RETURN = 253, OP_OF_A_VENDOR = 5380 };

#define WORD(opcode, length) ((length) << 16 | (opcode))

static void* allocate(const tn_host* host, size_t bytes) {
    (void)host;
    return calloc(bytes, 1);
}

static void release(const tn_host* host, void* memory) {
    (void)host;
    free(memory);
}

static const tn_host host = {.allocate = allocate, .release = release};

/// Prunes a function with two instructions like OpCooperativeMatrixMulAddKHR. The flags in the
/// last word of each equal the id of a local.
static tn_status prune(uint32_t opcode, vulkan_list* out_words, tn_message* why) {
    // clang-format off
    const uint32_t module[] = {
        0x07230203, 0x10300, 0, BOUND, 0,
        WORD(OP_ENTRY_POINT, 4), 5, MAIN, 0,
        WORD(OP_TYPE_VOID, 2), VOID,
        WORD(OP_TYPE_FUNCTION, 3), SIGNATURE, VOID,
        WORD(OP_FUNCTION, 5), VOID, MAIN, 0, SIGNATURE,
        WORD(OP_LABEL, 2), ENTRY,
        WORD(opcode, 7), SUMS, FIRST, ZERO, ZERO, ZERO, FIRST,
        WORD(opcode, 7), SUMS, SECOND, ZERO, ZERO, FIRST, FIRST,
        WORD(OP_RETURN, 1),
        WORD(OP_FUNCTION_END, 1),
    };
    // clang-format on
    const int32_t specialisation[ID_COUNT] = {0};
    *out_words = (vulkan_list){&host, sizeof(uint32_t)};
    return vulkan_prune_shader(&(vulkan_shader){0, module, TN_COUNT(module)}, specialisation,
                               out_words, why);
}

static void the_flags_of_a_product_are_not_renamed(void** state) {
    (void)state;
    vulkan_list words;
    tn_message why;
    assert_int_equal(prune(OP_MATRIX_MUL_ADD, &words, &why), TN_OK);
    const uint32_t* first = (const uint32_t*)words.items + SPIRV_HEADER_WORDS;
    while (spirv_opcode(first) != OP_MATRIX_MUL_ADD) first = spirv_next(first);
    const uint32_t* second = spirv_next(first);
    assert_true(first[2] >= BOUND);
    assert_int_equal(second[5], first[2]);
    assert_int_equal(second[6], FIRST);
    vulkan_list_release(&words);
}

static void an_unknown_instruction_is_refused(void** state) {
    (void)state;
    vulkan_list words;
    tn_message why;
    assert_int_equal(prune(OP_OF_A_VENDOR, &words, &why), TN_DEVICE_ERROR);
    assert_non_null(strstr(why.text, "instruction 5380"));
    vulkan_list_release(&words);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_flags_of_a_product_are_not_renamed),
        cmocka_unit_test(an_unknown_instruction_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
