#include "run/rate.h"

#include <math.h>

#include "run/stopwatch.h"

/// The backend first gets every op that it takes. Each further round takes away those that it was
/// slower on.
enum { MOST_ROUNDS = 3 };
/// What it is assumed to take of the others' time during a round, so that it gets the nodes.
#define HOPEFUL_SHARE 0.05F
/// To win it must take less than this share, with `NOISE_NS` added for each node.
#define WINNING_SHARE 0.9
#define NOISE_NS 50
/// A round's run is stopped after this time and twice that of the plan without the backend.
#define GRACE_NS 2e8

typedef struct contest {
    tn_program* baseline;
    tn_lap baseline_lap;
    tn_region region;
} contest;

/// By op, the time of the nodes that the backend was given, there and in the baseline.
typedef struct tally {
    double own_ns[TN_OP_LIMIT];
    double rival_ns[TN_OP_LIMIT];
    double share;  ///< Of all those nodes.
    tn_lap lap;
} tally;

static void add_up(const contest* c, const tn_program* program, uint32_t index, tally* sums) {
    double own_ns = 0;
    double rival_ns = 0;
    for (uint32_t at = 0; at < program->placement_count; at++) {
        const tn_placement* placement = &program->placements[at];
        if (placement->backend != index || !tn_awaits_rating(&c->baseline->placements[at], index))
            continue;
        const tn_op op = placement->info.node->op;
        sums->own_ns[op] += sums->lap.node_ns[at] + NOISE_NS;
        sums->rival_ns[op] += c->baseline_lap.node_ns[at];
        own_ns += sums->lap.node_ns[at] + NOISE_NS;
        rival_ns += c->baseline_lap.node_ns[at];
    }
    sums->share = rival_ns > 0 ? own_ns / rival_ns : INFINITY;
}

static tn_status run_round(contest* c, uint32_t index, const tn_rating* hopes, tally* out_sums,
                           tn_message* why) {
    static const tn_rating no_hopes = {0};
    tn_request request = c->baseline->request;
    for (uint32_t i = 0; i < TN_MOST_BACKENDS; i++) {
        if (c->baseline->unrated >> i & 1) request.ratings[i] = i == index ? hopes : &no_hopes;
    }
    tn_program* program = NULL;
    TN_TRY(tn_program_create(c->baseline->backend_set, &request, &program, why));
    *out_sums = (tally){.share = INFINITY};
    const uint64_t limit_ns = (uint64_t)(GRACE_NS + 2 * c->baseline_lap.total_ns);
    const tn_status status = tn_time_program(program, limit_ns, &c->region, &out_sums->lap, why);
    if (status == TN_OK && program->placement_count == c->baseline->placement_count)
        add_up(c, program, index, out_sums);
    tn_program_destroy(program);
    return status;
}

static double share_of(const tally* sums, tn_op op) {
    return sums->rival_ns[op] > 0 ? sums->own_ns[op] / sums->rival_ns[op] : INFINITY;
}

/// Takes away the ops that the backend lost on. False if there are none.
static bool drop_losses(const tally* sums, tn_rating* hopes) {
    bool has_lost = false;
    for (tn_op op = 0; op < TN_OP_LIMIT; op++) {
        if (sums->own_ns[op] > 0 && share_of(sums, op) < WINNING_SHARE) continue;
        has_lost |= sums->own_ns[op] > 0;
        hopes->shares[op] = 0;
    }
    return has_lost;
}

/// Fills the shares of `rating` from the fastest round, if one beats the baseline. A round can win
/// with ops that lose, where keeping them saves transfers.
static tn_status compete(contest* c, uint32_t index, tn_rating* rating, tn_message* why) {
    tn_rating hopes = *rating;
    for (tn_op op = 0; op < TN_OP_LIMIT; op++) hopes.shares[op] = HOPEFUL_SHARE;
    double best_ns = c->baseline_lap.total_ns;
    for (int round = 0; round < MOST_ROUNDS && tn_rating_wins_any(&hopes); round++) {
        tally sums;
        TN_TRY(run_round(c, index, &hopes, &sums, why));
        tn_log(
            c->baseline->dag.runtime, TN_LOG_DETAIL,
            "with backend %s, which has no estimates, a run takes %s%.1f us; without it, %.1f us",
            tn_backend_id(c->baseline->backend_set->backends[index]),
            sums.lap.is_complete ? "" : "over ", sums.lap.total_ns / 1e3,
            c->baseline_lap.total_ns / 1e3);
        if (sums.lap.is_complete && sums.share < WINNING_SHARE && sums.lap.total_ns < best_ns) {
            best_ns = sums.lap.total_ns;
            for (tn_op op = 0; op < TN_OP_LIMIT; op++)
                rating->shares[op] = sums.own_ns[op] > 0 ? (float)sums.share : 0;
        }
        if (!drop_losses(&sums, &hopes)) break;
    }
    return TN_OK;
}

/// A model that cannot run on zeros, or not twice within the memory budget, is no error. Any other
/// failure is, as in every compilation.
static bool is_harmless(const tn_shared_resources* shared, tn_status status) {
    if (status == TN_NO_MEMORY) return shared->runtime->budget.limit != 0;
    return status == TN_INVALID || (status != TN_CANCELLED && !shared->failed_backend);
}

/// After a failure the backend gets no work from this compiled model, and is not timed again.
static tn_status rate(contest* c, uint32_t index, bool* has_won, tn_message* why) {
    tn_backend_set* backend_set = c->baseline->backend_set;
    const tn_rating subject = tn_rating_subject(c->baseline, index);
    tn_rating rating = subject;
    tn_status status = TN_OK;
    if (!c->baseline_lap.node_ns)
        status = tn_time_program(c->baseline, 0, &c->region, &c->baseline_lap, why);
    if (status == TN_OK) status = compete(c, index, &rating, why);
    if (status == TN_OK) {
        *has_won |= tn_rating_wins_any(&rating);
        return tn_keep_rating(backend_set, index, &rating, true, why);
    }
    if (is_harmless(&backend_set->shared, status)) {
        tn_log(backend_set->shared.runtime, TN_LOG_DETAIL, "backend %s cannot be timed: %s",
               tn_backend_id(backend_set->backends[index]), why->text);
        backend_set->shared.failed_backend = NULL;
    } else if (backend_set->shared.failed_backend != backend_set->backends[index]) {
        return status;
    }
    TN_TRY(tn_keep_rating(backend_set, index, &subject, false, why));
    return backend_set->shared.failed_backend ? status : TN_OK;
}

tn_status tn_program_create_rated(tn_backend_set* backend_set, const tn_request* request,
                                  tn_program** out_program, tn_message* why) {
    contest c = {.region.heap = backend_set->shared.runtime->heap};
    // The timed runs are on zeros in host memory.
    tn_request on_host = *request;
    on_host.spaces = (tn_buffer_spaces){0};
    TN_TRY(tn_program_create(backend_set, &on_host, &c.baseline, why));
    tn_status status = TN_OK;
    bool has_won = false;
    for (uint32_t i = 0; i < backend_set->count && status == TN_OK; i++) {
        if (c.baseline->unrated >> i & 1) status = rate(&c, i, &has_won, why);
    }
    tn_region_release(&c.region);
    if (status == TN_OK && !has_won && !request->spaces.of) {
        *out_program = c.baseline;
        return TN_OK;
    }
    // The baseline holds the packed weights until the end.
    if (status == TN_OK) {
        tn_request rated = c.baseline->request;
        rated.spaces = request->spaces;
        status = tn_program_create(backend_set, &rated, out_program, why);
    }
    tn_program_destroy(c.baseline);
    return status;
}
