#include "span.h"

#include <math.h>
#include <string.h>
#include <tenon/kit.h>

#include "units.h"

enum {
    /// A second pass costs more than this many steps of a work-item's loop.
    SHORT_LOOP = 256,
    FEWEST_STEPS = 32,
    /// A team for rows of up to `SMALL_TEAM_ROW`, and the shortest row that is worth one.
    SMALL_TEAM = 64,
    SMALL_TEAM_ROW = 1024,
};

/// The steps of one work-item, where `items` would each take `steps` in a single pass.
static int64_t steps_per_item(const gpu_device* device, int64_t items, int64_t steps,
                              int64_t most) {
    if (steps <= SHORT_LOOP) return steps > 0 ? steps : 1;
    // A CPU needs a few groups for each core; a GPU thousands of work-items to hide its latency.
    const int64_t wanted = gpu_is_cpu(device) ? 32 : 16384;
    const int64_t share = gpu_steps(steps, gpu_steps(wanted, items));
    return gpu_min(gpu_max(share, FEWEST_STEPS), most);
}

/// An empty axis has one chunk, whose result is the identity.
static int64_t chunk_count(gpu_span span, int64_t chunk) {
    return span.size > 0 ? gpu_steps(span.size, chunk) : 1;
}

/// A step of the norms, the longest, has twelve loads and stores that may loop over the lanes.
static int64_t most_steps(uint32_t lanes) {
    return GPU_MOST_ITERATIONS / (12 * lanes + 20);
}

int64_t gpu_line_chunk(const gpu_recipe* recipe, gpu_span span) {
    // A cumulative sum of floats has a sweep add up these chunks, which may loop over 16 lanes.
    const int64_t most = GPU_MOST_ITERATIONS / 24;
    if (gpu_is_general(recipe)) return gpu_min(gpu_max(span.size, 1), most);
    return steps_per_item(recipe->device, span.outer * span.inner, span.size, most);
}

gpu_launch* gpu_add_line_launch(gpu_recipe* recipe, const char* kernel, gpu_span span,
                                int64_t chunk, tn_dtype type) {
    gpu_launch* launch =
        gpu_add_launch(recipe, kernel, span.outer * span.inner, chunk_count(span, chunk), 1);
    launch->loose = true;
    launch->constants[SPAN_TYPE] = type;
    launch->constants[SPAN_IN_ROWS] = span.inner == 1;
    return launch;
}

static uint32_t team_of(const gpu_recipe* recipe, gpu_span span) {
    const gpu_device* device = recipe->device;
    const int64_t size = gpu_is_general(recipe) ? SMALL_TEAM : span.size;
    if (gpu_is_cpu(device) || span.inner != 1 || size < SMALL_TEAM) return 1;
    uint32_t team = size <= SMALL_TEAM_ROW ? SMALL_TEAM : SPAN_MOST_TEAM;
    while (team >= SMALL_TEAM && !gpu_group_fits(device, team)) team /= 2;
    return team >= SMALL_TEAM ? team : 1;
}

/// The work-items that share a vector of columns in a reduction.
static uint32_t column_team_of(const gpu_recipe* recipe, gpu_span span) {
    // So many work-items fill a large GPU as they are.
    enum { PLENTY = 1 << 16 };
    const uint32_t local[3] = {COLUMN_VECTORS * COLUMN_TEAM, 1, 1};
    const bool gains = span.size >= COLUMN_TEAM && span.outer * gpu_steps(span.inner, 4) < PLENTY;
    const bool can = !gpu_is_cpu(recipe->device) && gpu_local_fits(recipe->device, local);
    return can && gains && !gpu_is_general(recipe) ? COLUMN_TEAM : 1;
}

/// The places along the middle axis that one step of a sweep covers.
static int64_t step_of(const gpu_sweep* sweep) {
    return sweep->span.inner == 1 ? (int64_t)sweep->lanes * sweep->team : sweep->team;
}

int64_t gpu_longest_chunk(const gpu_sweep* sweep) {
    return step_of(sweep) * most_steps(sweep->lanes);
}

static gpu_sweep sweep_in_teams(const gpu_recipe* recipe, gpu_span span, uint32_t team) {
    const gpu_device* device = recipe->device;
    gpu_sweep sweep = {span, .team = team};
    sweep.lanes = gpu_row_lanes(recipe, gpu_span_width(span), span.outer * span.size * span.inner);
    const int64_t step = step_of(&sweep);
    const int64_t items = span.outer * gpu_steps(span.inner, sweep.lanes) * sweep.team;
    sweep.chunk =
        step * steps_per_item(device, items, gpu_steps(span.size, step), most_steps(sweep.lanes));
    return sweep;
}

gpu_sweep gpu_sweep_of(const gpu_recipe* recipe, gpu_span span) {
    return sweep_in_teams(recipe, span, team_of(recipe, span));
}

gpu_launch* gpu_add_sweep(gpu_recipe* recipe, const char* kernel, const gpu_sweep* sweep,
                          tn_dtype type, struct span_parameters p) {
    const gpu_span span = sweep->span;
    const bool in_rows = span.inner == 1;
    const bool in_teams = sweep->team > 1;
    const uint32_t in_group = in_teams && !in_rows ? COLUMN_VECTORS : 1;
    const int64_t across = in_rows ? span.outer : gpu_steps(span.inner, sweep->lanes);
    const int64_t items = gpu_round_up(across, in_group) * sweep->team;
    const int64_t chunks = chunk_count(span, sweep->chunk);
    gpu_launch* launch = gpu_add_launch(recipe, kernel, items, chunks, in_rows ? 1 : span.outer);
    launch->width = sweep->lanes;
    launch->loose = true;
    if (in_teams) {
        gpu_cooperate(launch, (int64_t)sweep->team * in_group);
        launch->features = recipe->device->features & GPU_SUBGROUPS;
    }
    const int64_t ends = gpu_span_width(span) | (in_rows ? sweep->chunk : 0);
    launch->constants[SPAN_TYPE] = type;
    launch->constants[SPAN_IN_ROWS] = in_rows;
    launch->constants[SPAN_ALIGNED] = gpu_is_multiple(recipe, ends, sweep->lanes);
    p.size = (int)span.size;
    p.inner = (int)span.inner;
    p.chunk = (int)sweep->chunk;
    p.count = (int)(span.outer * span.size * span.inner);
    GPU_SET_PARAMETERS(launch, p);
    return launch;
}

static gpu_sweep sweep_of_reduction(const gpu_recipe* recipe, const gpu_reduction* reduction) {
    const gpu_span span = reduction->span;
    // Subgroups have no product.
    if (reduction->operation == OPERATION_MUL) return sweep_in_teams(recipe, span, 1);
    return sweep_in_teams(recipe, span, (span.inner == 1 ? team_of : column_team_of)(recipe, span));
}

static gpu_launch* add_float_pass(gpu_recipe* recipe, const gpu_reduction* reduction,
                                  int64_t chunk) {
    gpu_sweep sweep = sweep_of_reduction(recipe, reduction);
    sweep.chunk = chunk;
    // A minimum is the negated maximum of the negated elements.
    const bool is_min = reduction->operation == OPERATION_MIN;
    struct span_parameters p = {.sign = is_min != reduction->negates ? -1.0F : 1.0F,
                                .beta = reduction->beta,
                                .factor = is_min ? -1.0F : 1.0F,
                                .last_weight = reduction->last_weight};
    if (reduction->pivots) p.sign = PIVOT_SCALE;
    const bool is_mean_of_nothing = reduction->term == TERM_MEAN && reduction->span.size == 0;
    if (is_mean_of_nothing) p.factor = NAN;
    const char* in_teams = sweep.span.inner == 1 ? "reduce_teams" : "reduce_columns";
    gpu_launch* launch =
        gpu_add_sweep(recipe, sweep.team > 1 ? in_teams : "reduce", &sweep, reduction->type, p);
    launch->constants[SPAN_RESULT_TYPE] = reduction->result_type;
    launch->constants[SPAN_OPERATION] = is_min ? OPERATION_MAX : reduction->operation;
    launch->constants[SPAN_TERM] = is_mean_of_nothing ? TERM_PLAIN : reduction->term;
    launch->constants[SPAN_PIVOTS] = reduction->pivots;
    launch->constants[SPAN_WEIGHS] = reduction->last_weight != 0;
    launch->constants[SPAN_CONTINUES] = reduction->centres.place != GPU_NOWHERE;
    launch->slots[IN1] = reduction->centres;
    return launch;
}

static gpu_launch* add_integer_pass(gpu_recipe* recipe, const gpu_reduction* reduction,
                                    int64_t chunk) {
    const gpu_span span = reduction->span;
    int64_t identity = reduction->operation == OPERATION_MUL;
    if (reduction->operation == OPERATION_MAX) identity = tn_dtype_range(reduction->type).min;
    if (reduction->operation == OPERATION_MIN) identity = tn_dtype_range(reduction->type).max;
    const struct span_parameters p = {(int)span.size, (int)span.inner, (int)chunk,
                                      .identity = {(int)identity, (int)(identity >> 32)}};
    gpu_launch* launch =
        gpu_add_line_launch(recipe, "reduce_integers", span, chunk, reduction->type);
    launch->constants[SPAN_OPERATION] = reduction->operation;
    GPU_SET_PARAMETERS(launch, p);
    return launch;
}

void gpu_reduce_chunks(gpu_recipe* recipe, const gpu_reduction* reduction, int64_t chunk) {
    gpu_launch* launch = tn_dtype_is_float(reduction->type)
                             ? add_float_pass(recipe, reduction, chunk)
                             : add_integer_pass(recipe, reduction, chunk);
    launch->slots[IN0] = reduction->x;
    launch->slots[OUT0] = reduction->result;
}

/// With `is_cut`, it takes a further pass even if one chunk would do.
static void reduce_in_passes(gpu_recipe* recipe, gpu_reduction reduction, bool is_cut) {
    int64_t chunk = tn_dtype_is_float(reduction.type) ? sweep_of_reduction(recipe, &reduction).chunk
                                                      : gpu_line_chunk(recipe, reduction.span);
    if (chunk >= reduction.span.size && !is_cut) {
        gpu_reduce_chunks(recipe, &reduction, chunk);
        return;
    }
    chunk = gpu_min(chunk, reduction.span.size);
    // The first pass takes the terms. What is left is a plain reduction, or a mean of the means.
    gpu_reduction rest = {reduction.span, reduction.operation,
                          .type = gpu_partial_type(reduction.type), .result = reduction.result,
                          .result_type = reduction.result_type};
    rest.span.size = chunk_count(reduction.span, chunk);
    if (reduction.term == TERM_MEAN || reduction.term == TERM_RMS) {
        const float last = reduction.last_weight != 0 ? reduction.last_weight : 1;
        rest.term = reduction.term;
        rest.last_weight = ((float)((reduction.span.size - 1) % chunk) + last) / (float)chunk;
    }
    rest.x = gpu_span_scratch(recipe, rest.span, rest.type);
    reduction.result = rest.x;
    reduction.result_type = rest.type;
    gpu_reduce_chunks(recipe, &reduction, chunk);
    reduce_in_passes(recipe, rest, false);
}

void gpu_reduce(gpu_recipe* recipe, gpu_reduction reduction) {
    // A general recipe needs the kernels of a long axis, whatever its length is now.
    reduce_in_passes(recipe, reduction, gpu_is_general(recipe) && reduction.span.size > 0);
}
