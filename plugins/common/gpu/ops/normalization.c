// Softmax and the norms of floats. The batch norm is left to its lowering, which is a chain that
// can be fused into the op before it.
#include <math.h>

#include "general.h"
#include "span.h"

static int32_t kind_of(tn_op op) {
    switch (op) {
        case TN_OP_SOFTMAX: return NORM_SOFTMAX;
        case TN_OP_LOG_SOFTMAX: return NORM_LOG_SOFTMAX;
        case TN_OP_RMS_NORM: return NORM_RMS;
        case TN_OP_L2_NORM: return NORM_L2;
        default: return NORM_STANDARD;
    }
}

static bool is_softmax(const tn_node* node) {
    return node->op == TN_OP_SOFTMAX || node->op == TN_OP_LOG_SOFTMAX;
}

static gpu_span span_of(const tn_node* node) {
    const tn_tensor* x = node->inputs[0];
    if (node->op == TN_OP_INSTANCE_NORM) return gpu_span_of(x, 1, x->rank - 1);
    const uint32_t axis = (uint32_t)(is_softmax(node) ? node->softmax->axis : node->norm->axis);
    const bool has_one_axis = is_softmax(node) || node->op == TN_OP_L2_NORM;
    return gpu_span_of(x, axis, has_one_axis ? axis + 1 : x->rank);
}

/// Whether `parameter`, which broadcasts to x, has one element for each of x's last `width`.
static bool covers(const tn_tensor* parameter, const tn_tensor* x, int64_t width) {
    if (tn_tensor_count(parameter) != width) return false;
    int64_t covered = 1;
    for (uint32_t back = 1; covered < width; back++) {
        if (parameter->dims[parameter->rank - back] != x->dims[x->rank - back]) return false;
        covered *= x->dims[x->rank - back];
    }
    return true;
}

tn_status gpu_supports_norm(const gpu_device* device, const tn_node* node, tn_message* why) {
    TN_TRY(gpu_require_floats(device, node, why));
    const int64_t width = gpu_span_width(span_of(node));
    for (uint32_t i = 1; i < node->input_count; i++) {
        if (node->inputs[i] && !covers(node->inputs[i], node->inputs[0], width)) {
            return tn_decline(why, "%s is not one value for each of a row's %lld elements",
                              i == 1 ? "gamma" : "beta", (long long)width);
        }
    }
    return TN_OK;
}

tn_status gpu_supports_norm_with_epilogue(const gpu_device* device, const tn_node* node,
                                          tn_message* why) {
    TN_TRY(gpu_supports_norm(device, node, why));
    if (gpu_span_width(span_of(node)) == tn_tensor_channels(node->outputs[0])) return TN_OK;
    return tn_decline(why, "its rows are not the last axis");
}

/// For an axis that is cut into chunks: reduces it to the centres and, `*out_totals` floats on, the
/// sums or roots around them.
static gpu_view find_statistics(gpu_recipe* recipe, const tn_node* node, int* out_totals) {
    const gpu_span span = span_of(node);
    const size_t bytes = gpu_whole_blocks((size_t)(span.outer * span.inner) * sizeof(float));
    const gpu_view statistics = gpu_scratch(recipe, 2 * bytes);
    gpu_reduction pass = {span,
                          is_softmax(node) ? OPERATION_MAX : OPERATION_ADD,
                          gpu_operand(recipe, node->inputs[0]),
                          node->inputs[0]->dtype,
                          statistics,
                          TN_F32};
    pass.result.bytes = bytes;
    pass.pivots = kind_of(node->op) == NORM_STANDARD;
    pass.term = pass.pivots ? TERM_MEAN : TERM_PLAIN;
    if (is_softmax(node)) {
        pass.negates = node->softmax->beta < 0;
        pass.beta = fabsf(node->softmax->beta);
    }
    if (is_softmax(node) || pass.pivots) {
        gpu_reduce(recipe, pass);
        pass.centres = pass.result;
    }
    pass.operation = OPERATION_ADD;
    pass.term = is_softmax(node) ? TERM_EXP : TERM_RMS;
    pass.result.offset += bytes;
    gpu_reduce(recipe, pass);
    *out_totals = (int)(bytes / sizeof(float));
    return statistics;
}

/// If a team can hold a row in its registers, gives the sweep that team, and returns the vectors of
/// each member. Otherwise it returns 0.
static int32_t hold_rows(const gpu_recipe* recipe, gpu_sweep* sweep) {
    enum {
        TEAM_STEP = 32,  ///< A common subgroup.
        USUAL_VECTORS = 3,
        MOST_VECTORS = 6,
        /// Up to so many work-items in all, more of them end sooner. Then fewer meet more cheaply.
        PLENTY = 1 << 16,
    };
    const gpu_span span = sweep->span;
    if (gpu_is_cpu(recipe->device) || gpu_is_general(recipe) || span.inner != 1) return 0;
    if (span.size < TEAM_STEP) return 0;
    const int64_t vectors = gpu_steps(span.size, sweep->lanes);
    const int64_t wanted = gpu_min(gpu_steps(span.outer * vectors, PLENTY), USUAL_VECTORS);
    int64_t held = gpu_max(wanted, gpu_steps(vectors, SPAN_MOST_TEAM));
    const uint32_t team = (uint32_t)gpu_round_up(gpu_steps(vectors, held), TEAM_STEP);
    held = gpu_steps(vectors, team);
    if (held > MOST_VECTORS || !gpu_group_fits(recipe->device, team)) {
        return 0;
    }
    sweep->team = team;
    sweep->chunk = span.size;
    return (int32_t)held;
}

void gpu_write_norm(gpu_recipe* recipe, const tn_node* node) {
    const tn_tensor* gamma = tn_node_input(node, 1);
    const tn_tensor* beta = tn_node_input(node, 2);
    gpu_sweep sweep = gpu_sweep_of(recipe, span_of(node));
    const int32_t held = hold_rows(recipe, &sweep);
    // In a general recipe a row is cut as late as can be, and a picture's pixels always are.
    const bool in_rows = sweep.span.inner == 1;
    if (gpu_is_general(recipe) && in_rows) sweep.chunk = gpu_longest_chunk(&sweep);
    const int32_t kind = kind_of(node->op);
    struct span_parameters p = {.sign = kind == NORM_STANDARD ? PIVOT_SCALE : 1};
    if (is_softmax(node)) {
        // Beta is applied to the distance from the extreme, where its rounding matters least.
        p.sign = node->softmax->beta < 0 ? -1.0F : 1.0F;
        p.beta = fabsf(node->softmax->beta);
    } else {
        const double terms = kind == NORM_L2 ? (double)sweep.span.size : 1;
        p.least_rms = (float)sqrt(node->norm->epsilon / terms) * p.sign;
    }
    const bool is_cut = sweep.chunk < sweep.span.size || (gpu_is_general(recipe) && !in_rows);
    const gpu_view statistics = is_cut ? find_statistics(recipe, node, &p.totals) : (gpu_view){0};
    const char* form = held ? "_held" : sweep.team > 1 ? "_teams" : "";
    const char* kernel = held ? "normalize_held" : sweep.team > 1 ? "normalize_teams" : "normalize";
    if (held) p.factor = 1.0F / (float)sweep.span.size;
    gpu_launch* launch = gpu_add_sweep(recipe, kernel, &sweep, node->inputs[0]->dtype, p);
    launch->loose = !held;
    launch->constants[HELD_VECTORS] = held;
    launch->constants[SPAN_CONTINUES] = is_cut;
    launch->constants[NORM_KIND] = kind;
    launch->constants[SPAN_PIVOTS] = kind == NORM_STANDARD;
    launch->constants[NORM_GAMMA_TYPE] = gamma ? gamma->dtype : 0;
    launch->constants[NORM_BETA_TYPE] = beta ? beta->dtype : 0;
    launch->slots[IN0] = gpu_operand(recipe, node->inputs[0]);
    launch->slots[IN1] = gpu_operand(recipe, gamma);
    launch->slots[IN2] = gpu_operand(recipe, beta);
    launch->slots[OUT1] = statistics;
    gpu_attach_epilogue(recipe, launch);
    gpu_recipe_name(recipe, "%s%s", node->op_name, form);
}
