/// The check that one compiled model follows its inputs through many sizes.
#include <common/fnv.h>

#include "checks.h"
#include "resources.h"
#include "stretch.h"

/// In elements. With more, `ref` would take too long.
enum { LARGEST_CASE = 1 << 16 };
/// Stands for a growth that crosses a kernel's tiles, and suits the case's size.
enum { FAR = INT32_MAX };

/// The growth of each symbol, innermost first.
static const int32_t growths[][STRETCH_MAX_SYMBOLS] = {
    {1, 1, 1}, {FAR, 2, 1}, {2, 1, 2}, {1, 1, STRETCH_EMPTY}, {2, 1, STRETCH_EMPTY},
    {2, 1, 1}, {1, 2, 1},   {1, 1, 2},
};

static const struct {
    const char* words;
    uint32_t growth;
    bool may_resize;  ///< The core offers `resize` only while the same axes are empty.
    conform_level level;
} visits[] = {
    {"at its first sizes", 0, false},
    {"after growing", 1, true},
    {"after shrinking", 2, true},
    {"back at its first sizes", 0, true},
    {"back at its largest sizes", 1, true},
    // What a kernel keeps may be keyed by only some of the sizes, or by their product.
    {"back at its first sizes", 0, true, LEVEL_STANDARD},
    {"after its first symbol grew", 5, true, LEVEL_STANDARD},
    {"after two symbols changed places", 6, true, LEVEL_STANDARD},
    {"after its second symbol shrank", 0, true, LEVEL_STANDARD},
    {"after its third symbol grew", 7, true, LEVEL_STANDARD},
    {"with an empty axis", 3, false},
    {"with an empty axis and another size", 4, false},
};

/// Whether the reference backend takes the case with these axes longer. No block, stride or number
/// of groups in a case divides the growths.
static bool is_stretchable(rig* owner, const draft* d, const stretch* axes) {
    draft* longer = stretch_draft(d, axes, (const int32_t[]){5, 7, 11});
    answer probe = {0};
    const bool taken = answer_plan(&probe, owner, longer, &(case_result){0});
    answer_release(&probe);
    draft_destroy(longer);
    return taken;
}

/// Which axes of the same size vary along with one.
typedef enum company { ALONE, AT_SAME_PLACE, ANYWHERE_IN_OTHERS, ANYWHERE } company;

/// An axis with a scale for each index has no others.
static bool may_vary(const draft* d, uint32_t id, uint32_t axis) {
    const tn_tensor* x = &d->tensors[id];
    return d->roles[id] == ROLE_INPUT && !(x->channel_scales && x->channel_axis == (int32_t)axis);
}

static bool keeps_company(const draft* d, uint32_t id, uint32_t axis, uint32_t other_id,
                          uint32_t other_axis, company kind) {
    const tn_tensor* x = &d->tensors[id];
    const tn_tensor* other = &d->tensors[other_id];
    if (!may_vary(d, other_id, other_axis) || other->dims[other_axis] != x->dims[axis])
        return false;
    if (other_id == id) return other_axis == axis || kind == ANYWHERE;
    if (kind == AT_SAME_PLACE) return other->rank - other_axis == x->rank - axis;
    return kind != ALONE;
}

/// `axes`, and a new symbol on this axis and its company.
static stretch with_symbol(const draft* d, stretch axes, uint32_t id, uint32_t axis, company kind) {
    axes.symbol_count++;
    for (uint32_t other = 0; other < d->tensor_count; other++) {
        for (uint32_t at = 0; at < d->tensors[other].rank; at++) {
            if (axes.symbols[other][at] || !keeps_company(d, id, axis, other, at, kind)) continue;
            axes.symbols[other][at] = (uint8_t)axes.symbol_count;
        }
    }
    return axes;
}

static void try_axis(rig* owner, const draft* d, uint32_t id, uint32_t axis, stretch* axes) {
    stretch last = {0};
    for (company kind = ALONE; kind <= ANYWHERE; kind++) {
        const stretch more = with_symbol(d, *axes, id, axis, kind);
        if (memcmp(&more, &last, sizeof last) == 0) continue;
        last = more;
        if (!is_stretchable(owner, d, &more)) continue;
        *axes = more;
        return;
    }
}

/// The ops' own shape rules say which axes can vary, so a new family needs no list of them.
static stretch find_symbols(rig* owner, const draft* d) {
    stretch axes = {0};
    for (uint32_t id = 0; id < d->tensor_count; id++) {
        const tn_tensor* input = &d->tensors[id];
        for (uint32_t axis = input->rank; axis-- > 0 && axes.symbol_count < STRETCH_MAX_SYMBOLS;) {
            if (may_vary(d, id, axis) && !axes.symbols[id][axis])
                try_axis(owner, d, id, axis, &axes);
        }
    }
    return axes;
}

/// A sample that is compiled over symbols, on its way through the visits.
typedef struct tour {
    rig* rig;
    const draft* draft;
    stretch axes;
    int32_t far_growth;
    draft* drafts[TN_COUNT(growths)];
    answer answers[TN_COUNT(growths)];
    bool has_answer[TN_COUNT(growths)];
    trial compiled;
    attempt run;
} tour;

/// NULL for sizes that the op does not take.
static const answer* answer_at(tour* self, uint32_t index) {
    if (!self->drafts[index]) {
        int32_t amounts[STRETCH_MAX_SYMBOLS];
        memcpy(amounts, growths[index], sizeof amounts);
        if (amounts[0] == FAR) amounts[0] = self->far_growth;
        const int32_t outermost = amounts[STRETCH_MAX_SYMBOLS - 1];
        if (outermost == STRETCH_EMPTY) amounts[self->axes.symbol_count - 1] = outermost;
        draft* d = self->drafts[index] = stretch_draft(self->draft, &self->axes, amounts);
        stretch_fill(d, &self->axes);
        self->has_answer[index] =
            answer_compute(&self->answers[index], self->rig, d, &(case_result){0});
    }
    return self->has_answer[index] ? &self->answers[index] : NULL;
}

/// Names the visit as the graph under way, which a crash is then reported with.
static void announce(const tour* self, const answer* expected, const char* words,
                     case_result* result) {
    tn_message text;
    snprintf(text.text, sizeof text.text, "%s %s, with the inputs", self->draft->test->name, words);
    for (uint32_t i = 0; i < expected->trial.source.input_count; i++) {
        tn_tensor_text type;
        tn_message_append(&text, "%s %s", i ? "," : "",
                          tn_tensor_describe(expected->trial.inputs[i], &type));
    }
    snprintf(result->graph, sizeof result->graph, "%s", text.text);
    report_progress(result);
}

static uint64_t count_plans(const tour* self) {
    tn_compile_statistics statistics = {.struct_size = sizeof statistics};
    tn_compiled_statistics(self->compiled.compiled, &statistics);
    return statistics.plans;
}

/// False where the plugin declines these sizes, as it may, and where it fails.
static bool run_at(tour* self, const answer* expected, case_result* result) {
    tn_message why;
    const tn_status bound = self->run.context
                                ? attempt_bind(&self->run, expected, &why)
                                : attempt_open(&self->run, &self->compiled, expected, &why);
    if (!expect_ok(bound, "setting the operands", &why, result)) return false;
    const tn_plan* plan = NULL;
    const tn_status planned = tn_context_plan(self->run.context, &plan, &why);
    return planned != TN_UNSUPPORTED && expect_ok(planned, "taking the sizes", &why, result) &&
           expect_ok(attempt_run(&self->run, &why), "the run", &why, result) &&
           attempt_judge(&self->run, result);
}

static bool has_last_sizes(const tour* self, const answer* expected) {
    if (!self->run.answer) return false;
    for (uint32_t i = 0; i < expected->trial.source.input_count; i++) {
        const tn_tensor* x = expected->trial.inputs[i];
        if (memcmp(x->dims, self->run.answer->trial.inputs[i]->dims, x->rank * sizeof *x->dims) !=
            0)
            return false;
    }
    return true;
}

static void travel(tour* self, case_result* result) {
    bool has_run = false;
    for (size_t i = 0; i < TN_COUNT(visits); i++) {
        if (visits[i].level > self->rig->settings->level) continue;
        const answer* expected = answer_at(self, visits[i].growth);
        // With fewer symbols, the sizes may be the last ones again.
        if (!expected || (visits[i].level && has_last_sizes(self, expected))) continue;
        announce(self, expected, visits[i].words, result);
        const uint64_t plans = count_plans(self);
        const bool ran = run_at(self, expected, result);
        if (result->outcome == OUTCOME_FAILED) {
            if (has_run) blame(result, STALE_SIZE, "after other sizes");
            return;
        }
        if (ran && has_run && visits[i].may_resize) {
            ++*(count_plans(self) == plans ? &result->resized : &result->replanned);
        }
        has_run |= ran;
    }
}

static bool go_back_and_forth(void* user, long times, case_result* result) {
    tour* self = user;
    for (long i = 0; i < 2 * times && result->outcome != OUTCOME_FAILED; i++)
        run_at(self, &self->answers[i % 2 ? 0 : 2], result);
    return result->outcome != OUTCOME_FAILED;
}

static void look_for_leaks(tour* self, case_result* result) {
    rig* owner = self->rig;
    if (owner->settings->level == LEVEL_QUICK || result->outcome == OUTCOME_FAILED ||
        !self->has_answer[0] || !self->has_answer[2])
        return;
    announce(self, &self->answers[2], "between two sizes", result);
    // Drivers keep memory for the programs that they have built.
    stays_flat(&owner->allocator, plugin_has_driver(owner) ? HANDLES : RESOURCES, go_back_and_forth,
               self, 1, "each change of size and back", result);
}

static void tour_release(tour* self) {
    attempt_release(&self->run);
    trial_release(&self->compiled);
    for (size_t i = 0; i < TN_COUNT(growths); i++) {
        answer_release(&self->answers[i]);
        if (self->drafts[i]) draft_destroy(self->drafts[i]);
    }
}

static int64_t count_elements(const draft* d) {
    int64_t count = 0;
    for (uint32_t id = 0; id < d->tensor_count; id++) {
        if (d->roles[id] <= ROLE_INPUT) count += tn_tensor_count(&d->tensors[id]);
    }
    return count;
}

/// A tiny case grows beyond any slack in the core's arena, and a large one little.
static int32_t far_growth_of(int64_t elements, uint32_t symbol_count) {
    if (elements <= 64 && symbol_count == 1) return 274;
    if (elements <= 256) return 18;
    return elements <= 2048 ? 8 : 3;
}

static void compile_and_travel(tour* self, case_result* result) {
    draft* symbolic = stretch_symbolic(self->draft, &self->axes);
    tn_compile_options options = self->rig->options;
    // With one plan kept, the core resizes it at once. Symbols are among its rewrites.
    options.max_specialisations = 1;
    options.flags &= ~(uint32_t)TN_COMPILE_NO_REWRITES;
    tn_message why;
    const tn_status status =
        trial_compile(&self->compiled, self->rig, symbolic, self->rig->runtime, &options, &why);
    if (expect_ok(status, "compiling for symbolic sizes", &why, result)) travel(self, result);
    look_for_leaks(self, result);
    tour_release(self);
    draft_destroy(symbolic);
}

/// False if none of the case's sizes can vary, as when a constant has them all.
static bool try_case(rig* owner, const test_case* test, case_result* result) {
    draft* d = sample_draft(owner, test, result);
    stretch_prepare(d);
    const int64_t elements = count_elements(d);
    tour self = {owner, d};
    if (elements <= LARGEST_CASE) self.axes = find_symbols(owner, d);
    self.far_growth = far_growth_of(elements, self.axes.symbol_count);
    if (self.axes.symbol_count) compile_and_travel(&self, result);
    draft_destroy(d);
    return self.axes.symbol_count;
}

/// Each family and seed starts at another of its numbered cases, which differ in broadcasts,
/// clamps and the like.
void check_new_sizes(rig* owner, const test_case* sample, case_result* result) {
    uint32_t count = 1;
    while (sample[count].family == sample->family && sample[count].type == sample->type &&
           !sample[count].edge)
        count++;
    const uint64_t first =
        (fnv64(sample->name, strlen(sample->name)) >> 32) + owner->settings->seed;
    for (uint32_t i = 0; i < count; i++) {
        const test_case* test = &sample[(first + i) % count];
        if (numeric_is_native(owner, test) && try_case(owner, test, result)) return;
    }
}
