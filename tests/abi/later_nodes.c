/// The rule that keeps each kind of addition from a plugin of ABI 1.0.
#include "fixture.h"
#include "ops/versions.h"

static void assert_newer(const tn_node* node, const char* what) {
    tn_message why;
    assert_int_equal(tn_check_node_version(node, 0, &why), TN_UNSUPPORTED);
    assert_mentions(why.text, what);
    assert_int_equal(tn_check_node_version(node, TN_ABI_MINOR + 1, &why), TN_OK);
}

static void each_kind_of_addition_is_named(void** state) {
    (void)state;
    const tn_tensor x = F32(1, 2, 2, 1);
    tn_tensor y = x;
    tn_resize_desc desc = {sizeof desc, TN_RESIZE_BILINEAR, TN_COORDINATES_HALF_PIXEL, {2, 2}};
    const tn_tensor* operands[] = {&x, NULL, &y};
    tn_node known = tn_node_of(TN_OP_RESIZE, &desc, 1, operands);
    known.op_name = "resize";
    known.outputs = operands + 2;
    assert_int_equal(tn_check_node_version(&known, 0, NULL), TN_OK);

    tn_node node = known;
    const tn_op later_ops[] = {TN_OP_DETECTION_POST_PROCESS + 1, TN_OP_GRU + 1, TN_OP_CUSTOM + 1};
    for (size_t i = 0; i < TN_COUNT(later_ops); i++) {
        node.op = later_ops[i];
        assert_newer(&node, "an op that");
    }
    node = known;
    node.input_count = 2;
    assert_newer(&node, "an operand");
    node = known;
    node.rounding = TN_ROUNDING_FLOAT_EVEN + 1;
    assert_newer(&node, "a rounding mode");
    for (y.dtype = TN_F64; y.dtype <= TN_U64; y.dtype++) {
        assert_newer(&known, "a type");
        assert_int_equal(tn_check_node_version(&known, 1, NULL), TN_OK);
    }
    y = x;
    desc.coordinates++;
    assert_newer(&known, "a kind or mode");
    desc.coordinates--;
    desc.kind++;
    assert_newer(&known, "a kind or mode");

    const tn_attribute attribute = {sizeof attribute, TN_ATTRIBUTE_BYTES + 1, "later"};
    node = known;
    node.op = TN_OP_CUSTOM;
    node.custom = TN_DESC(tn_custom_desc, 1, "op", &(const tn_attribute*){&attribute});
    assert_newer(&node, "a kind of attribute");
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(each_kind_of_addition_is_named)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
