/// Checks that an index that comes from data, and is outside its axis, fails the run cleanly.
#include <tenon/kit/elements.h>

#include "checks.h"

static bool takes_indices(tn_op op) {
    return op == TN_OP_GATHER || op == TN_OP_GATHER_ND || op == TN_OP_GATHER_ELEMENTS ||
           op == TN_OP_SCATTER_ND || op == TN_OP_BLOCK_GATHER || op == TN_OP_ROI_ALIGN;
}

static const tn_tensor* indices_of(const tn_node* node) {
    if (node->op == TN_OP_ROI_ALIGN) return node->inputs[2];
    return node->inputs[node->op == TN_OP_BLOCK_GATHER ? 0 : 1];
}

/// The size of the axis that element `position` of the indices runs along.
static int64_t axis_size(const tn_node* node, int64_t position) {
    if (node->op == TN_OP_BLOCK_GATHER) return node->inputs[1]->dims[0];
    const int64_t* dims = node->inputs[0]->dims;
    if (node->op == TN_OP_ROI_ALIGN) return dims[0];
    const int64_t coordinate = position % tn_tensor_channels(indices_of(node));
    if (node->op == TN_OP_SCATTER_ND) return dims[coordinate];
    return dims[node->op == TN_OP_GATHER_ND ? node->gather->batch_dims + coordinate
                                            : node->gather->axis];
}

static void* buffer_of(const attempt* run, const tn_tensor* input) {
    uint32_t index = 0;
    while (run->trial->inputs[index] != input) index++;
    return run->inputs[index]->data;
}

static bool refuses(attempt* run, int64_t position, int64_t index, case_result* result) {
    const tn_node* node = &run->trial->draft->nodes[0];
    tn_set_integer(indices_of(node)->dtype, buffer_of(run, indices_of(node)), (size_t)position,
                   index);
    tn_message why;
    const tn_status status = attempt_run(run, &why);
    attempt_refill(run, run->answer);
    if (status == TN_INVALID) return true;
    return result_fail(result, BROKEN_CONTRACT,
                       "index %lld is outside an axis of size %lld, so the run must fail with "
                       "TN_INVALID, but %s%s",
                       (long long)index, (long long)axis_size(node, position),
                       status == TN_OK ? "it succeeded" : "it gave another status: ",
                       status == TN_OK ? "" : why.text);
}

/// Just past each end, the type's limits, and what cutting an i64 to 32 bits would make valid.
static bool refuses_all(attempt* run, int64_t position, case_result* result) {
    const tn_node* node = &run->trial->draft->nodes[0];
    const int64_t size = axis_size(node, position);
    const tn_range range = tn_dtype_range(indices_of(node)->dtype);
    const int64_t indices[] = {size, -size - 1, range.max, range.min, INT64_C(1) << 32};
    for (size_t i = 0; i < TN_COUNT(indices); i++) {
        if (indices[i] <= range.max && !refuses(run, position, indices[i], result)) return false;
    }
    return true;
}

/// The last run shows that nothing was overwritten, and that the context is still good.
static void try_bad_indices(attempt* run, case_result* result) {
    const int64_t count = tn_tensor_count(indices_of(&run->trial->draft->nodes[0]));
    if (refuses_all(run, 0, result) && refuses_all(run, count - 1, result) &&
        !attempt_try(run, result)) {
        result_explain(result, "after runs with indices outside their axis");
    }
}

/// False if the plugin declines the case. One that it takes lowered counts.
static bool try_sample(rig* owner, const test_case* sample, case_result* result) {
    draft* d = sample_draft(owner, sample, result);
    trial compiled = {0};
    answer expected = {0};
    attempt run = {0};
    tn_message why;
    const bool taken =
        trial_compile(&compiled, owner, d, owner->runtime, &owner->options, &why) == TN_OK;
    if (taken && answer_compute(&expected, owner, d, result) &&
        expect_ok(attempt_open(&run, &compiled, &expected, &why), "making a context", &why,
                  result)) {
        try_bad_indices(&run, result);
    }
    attempt_release(&run);
    answer_release(&expected);
    trial_release(&compiled);
    draft_destroy(d);
    return taken;
}

/// The type of the indices, if the case is one node that gets them as an input; otherwise 0.
static tn_dtype fed_index_type(const rig* owner, const test_case* test) {
    draft* d = draft_create(test, owner->settings->seed, owner->settings->allow);
    const tn_node* node = &d->nodes[0];
    const bool fed = d->node_count == 1 && takes_indices(node->op) &&
                     d->roles[indices_of(node)->id] == ROLE_INPUT;
    const tn_dtype dtype = fed ? indices_of(node)->dtype : 0;
    draft_destroy(d);
    return dtype;
}

/// Tries one case of each family with each type of indices.
void check_bad_indices(rig* owner, case_result* result) {
    enum { MOST_SAMPLES = 64 };
    struct {
        const family* family;
        tn_dtype index_type;
    } done[MOST_SAMPLES];
    uint32_t count = 0;
    for (const test_case* test = owner->cases->cases;
         test->family && count < MOST_SAMPLES && result->outcome != OUTCOME_FAILED; test++) {
        if (test->edge || test->family->edges & VAST ||
            !(case_matches(test, "*gather*") || case_matches(test, "scatter*") ||
              case_matches(test, "*roi_align/*")))
            continue;
        const tn_dtype index_type = fed_index_type(owner, test);
        bool fresh = index_type != 0;
        for (uint32_t i = 0; i < count; i++)
            fresh &= done[i].family != test->family || done[i].index_type != index_type;
        if (!fresh || !try_sample(owner, test, result)) continue;
        done[count].family = test->family;
        done[count++].index_type = index_type;
    }
    if (!count) result->outcome = OUTCOME_OMITTED;
}
