#include "supervisor.h"

#include <math.h>

typedef struct supervision {
    supervisor* owner;
    connection link;
    size_t next;  ///< The index of the case whose result is due.
    bool is_stopped;
    double time_limit;
    double slowest;  ///< The longest wait for a record that came.
} supervision;

/// That of the case whose result is due. Tensors of gigabytes take plain loops minutes.
static double time_limit_of(const supervision* run) {
    const catalogue* cases = run->owner->cases;
    const bool is_vast = run->next < cases->count && cases->cases[run->next].edge == BYTES_2G;
    return run->time_limit * (is_vast ? 20 : 1);
}

static arrival receive(supervision* run, record* out_record) {
    const double start = monotonic_seconds();
    const arrival how = connection_receive(&run->link, time_limit_of(run), out_record);
    if (how != ARRIVED || out_record->kind == RECORD_ENDED) return how;
    run->slowest = fmax(run->slowest, monotonic_seconds() - start);
    if (out_record->kind == RECORD_READY) {
        identity_terminate(&out_record->identity);
        return ARRIVED;
    }
    // The child's memory is at the plugin's mercy.
    case_result* result = &out_record->result;
    if (result->outcome > OUTCOME_UNSUPPORTED || result->diagnosis >= DIAGNOSIS_COUNT)
        return CLOSED;
    result->graph[sizeof result->graph - 1] = '\0';
    result->message[sizeof result->message - 1] = '\0';
    return ARRIVED;
}

/// Closes the connection to a child that has fallen silent, and says in `result` what happened.
/// `last` is the record that arrived, if one did.
static void record_loss(supervision* run, arrival how, const record* last, case_result* result) {
    const int status = connection_close(&run->link);
    if (how == TIMED_OUT) {
        result_fail(result, HANG, "no result within %.3g seconds", time_limit_of(run));
        result->seconds = time_limit_of(run);
        // A kernel that hangs once will hang in hundreds of cases, and the run has failed anyway.
        run->time_limit = fmin(run->time_limit, fmax(1, 10 * run->slowest));
        return;
    }
    const bool is_known = how == ARRIVED && last->kind == RECORD_ENDED;
    const bool is_remote = !is_known && run->owner->way.via;
    tn_message ending;
    tn_fail(&ending, TN_IO_ERROR, "%s ",
            is_remote ? "the connection was lost: its command" : "the process");
    append_wait_status(&ending, is_known ? (int)last->number : status);
    result_fail(result, CRASH, "%s", ending.text);
}

/// Moves on to the first selected case from `next`; false if there is none.
static bool find_next_case(supervision* run) {
    const catalogue* cases = run->owner->cases;
    while (run->next < cases->count &&
           !case_matches(&cases->cases[run->next], run->owner->settings->filter)) {
        run->next++;
    }
    return run->next < cases->count;
}

static tn_status give_in(supervision* run, tn_status status, const char* reason, tn_message* why) {
    connection_close(&run->link);
    return tn_fail(why, status, "%s", reason);
}

static tn_status interrupted(supervision* run, tn_message* why) {
    return give_in(run, TN_CANCELLED, "the run was interrupted.", why);
}

/// Takes results until the cases or the child come to an end. The child is gone afterwards.
static tn_status collect(supervision* run, tn_message* why) {
    supervisor* owner = run->owner;
    case_result known = {0};
    record message;
    while (find_next_case(run)) {
        const arrival how = receive(run, &message);
        if (how == INTERRUPTED) return interrupted(run, why);
        const bool is_alive =
            how == ARRIVED && (message.kind == RECORD_PROGRESS || message.kind == RECORD_RESULT);
        if (is_alive) known = message.result;
        if (is_alive && message.kind == RECORD_PROGRESS) continue;
        if (is_alive && message.number != run->next)
            return give_in(run, TN_IO_ERROR, "a result was lost on its way from tenon-host.", why);
        if (!is_alive) record_loss(run, how, &message, &known);
        owner->report(owner, &owner->cases->cases[run->next++], &known);
        run->is_stopped = owner->fails_fast && known.outcome == OUTCOME_FAILED;
        if (!is_alive) return TN_OK;
        if (run->is_stopped) break;
        // After an overrun, nothing in that process can be trusted.
        if (known.outcome == OUTCOME_FAILED && known.diagnosis == OVERRUN) break;
        known = (case_result){0};
    }
    // After the last case it gets the time to unload, so that a sanitizer or profiler can report.
    if (!find_next_case(run)) receive(run, &message);
    connection_close(&run->link);
    return TN_OK;
}

static tn_status adopt_identity(supervision* run, const plugin_identity* found, tn_message* why) {
    supervisor* owner = run->owner;
    if (found->catalogue_hash != catalogue_hash(owner->cases)) {
        return give_in(run, TN_UNSUPPORTED,
                       "tenon-host has other cases than this command. Install the same build of "
                       "Tenon on both sides.",
                       why);
    }
    if (*owner->plugin.sha256 && strcmp(owner->plugin.sha256, found->sha256) != 0)
        return give_in(run, TN_INVALID, "the plugin's file has changed during the run.", why);
    owner->plugin = *found;
    return TN_OK;
}

static tn_status run_child(supervision* run, tn_message* why) {
    static const test_case load = {
        .name = CONTRACT_LAYER "/load", .layer = CONTRACT_LAYER, .type = TYPE_COUNT};
    supervisor* owner = run->owner;
    TN_TRY(connection_open(&run->link, &owner->way, owner->settings, run->next, owner->time_limit,
                           why));
    record first;
    const arrival how = receive(run, &first);
    if (how == INTERRUPTED) return interrupted(run, why);
    if (how == ARRIVED && first.kind == RECORD_REFUSED)
        return give_in(run, TN_INVALID, first.result.message, why);
    if (how != ARRIVED || first.kind != RECORD_READY) {
        case_result result = {.graph = "loading the plugin and opening its device"};
        record_loss(run, how, &first, &result);
        owner->report(owner, &load, &result);
        run->next = owner->cases->count;
        return TN_OK;
    }
    TN_TRY(adopt_identity(run, &first.identity, why));
    return collect(run, why);
}

tn_status supervisor_run(supervisor* self, tn_message* why) {
    supervision run = {.owner = self, .time_limit = self->time_limit};
    while (!run.is_stopped && find_next_case(&run)) TN_TRY(run_child(&run, why));
    return TN_OK;
}
