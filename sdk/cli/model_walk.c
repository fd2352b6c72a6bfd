#include "model_walk.h"

#include "base/report.h"

typedef struct journey {
    model_walk* walk;
    const cli_session* session;
    const comparison* setup;
    const tn_tensor* inputs;
    tn_status status;
    tn_message why;
} journey;

/// The first state of a carried input, in `buffer`, which may have room to grow along one axis.
static void keep_carried_state(const plan_walk* steps, const tn_tensor* inputs,
                               const tn_tensor* buffer) {
    const tn_tensor* given = inputs;
    while (strcmp(name_of(given), name_of(buffer)) != 0) given++;
    uint8_t* value = walk_keep(steps, buffer, NULL);
    if (!tn_tensor_count(given)) return;
    uint32_t axis = 0;
    while (axis < given->rank && given->dims[axis] == buffer->dims[axis]) axis++;
    const size_t runs = (size_t)tn_dims_product(given, 0, axis);
    const size_t used = tn_tensor_bytes(given) / runs;
    const size_t room = tn_tensor_bytes(buffer) / runs;
    for (size_t i = 0; i < runs; i++) {
        memcpy(value + i * room, (const uint8_t*)given->data + i * used, used);
    }
}

static tn_status visit_plan(const journey* self, const tn_plan* plan, const tn_stage_report* stage,
                            tn_message* why) {
    plan_walk steps = walk_begin(self->setup, self->session->context, plan);
    const uint32_t count = stage ? stage->input_count : self->session->info->input_count;
    steps.state_count = plan->source_count - count;
    for (uint32_t i = 0; i < plan->source_count; i++) {
        if (i < count) {
            walk_keep(&steps, plan->sources[i],
                      (stage ? stage->inputs[i] : &self->inputs[i])->data);
        } else if (plan->initial_states[i - count]) {
            walk_keep(&steps, plan->sources[i], plan->initial_states[i - count]->data);
        } else {
            keep_carried_state(&steps, self->inputs, plan->sources[i]);
        }
    }
    const tn_status status = self->walk->visit(self->walk, &steps, stage, why);
    walk_end(&steps);
    return status;
}

static void visit_stage(void* user, const tn_stage_report* report) {
    journey* self = user;
    if (!self->walk->wants_turn(self->walk, report->turn)) return;
    self->status = visit_plan(self, report->plan, report, &self->why);
    if (self->walk->is_done || self->status != TN_OK) tn_context_cancel(self->session->context);
}

tn_status model_walk_run(model_walk* self, const cli_session* session, const comparison* setup,
                         const tn_tensor* inputs, tn_message* why) {
    journey way = {self, session, setup, inputs};
    if (!session->info->has_stages) {
        const tn_plan* plan = NULL;
        TN_TRY(tn_context_plan(session->context, &plan, why));
        return visit_plan(&way, plan, NULL, why);
    }
    const tn_observer observer = {sizeof observer, &way, .stage = visit_stage};
    TN_TRY(tn_context_observe(session->context, &observer, why));
    const tn_status status = tn_context_run(session->context, why);
    tn_context_observe(session->context, NULL, NULL);
    if (way.status != TN_OK) return tn_fail(why, way.status, "%s", way.why.text);
    return self->is_done ? TN_OK : status;
}
