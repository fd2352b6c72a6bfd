/// What tuning has gained: `bench_tuning MODEL --backend ID --tuning FILE [--rounds N]`. The model
/// is compiled with the file and without it, and the two take turns in this one process.
#include <math.h>
#include <stdlib.h>
#include <tenon/kit/elements.h>

#include "base/allocation.h"
#include "base/report.h"
#include "base/timing.h"
#include "inputs.h"

enum { UNTUNED, TUNED, SIDES };

typedef struct side {
    cli_session session;
    cli_inputs inputs;
    double* times_ms;
} side;

static tn_status start(side* self, const char* model, uint32_t rounds, tn_message* why) {
    self->times_ms = allocate(rounds, sizeof *self->times_ms);
    TN_TRY(session_open(&self->session, model, why));
    TN_TRY(inputs_bind(&self->inputs, &self->session, MISSING_IS_RANDOM, why));
    return tn_context_run(self->session.context, why);
}

static tn_status time_run(side* self, uint32_t round, tn_message* why) {
    tn_context_reset(self->session.context);
    const double start_ms = clock_ms();
    TN_TRY(tn_context_run(self->session.context, why));
    self->times_ms[round] = clock_ms() - start_ms;
    return TN_OK;
}

/// The largest difference between the two sides' outputs, as a share of the output's range.
static double disagreement(const side sides[SIDES]) {
    double worst = 0;
    const tn_tensor* a;
    for (uint32_t index = 0; (a = tn_context_output(sides[UNTUNED].session.context, index));
         index++) {
        const tn_tensor* b = tn_context_output(sides[TUNED].session.context, index);
        double largest = 0;
        double difference = 0;
        for (size_t i = 0; i < (size_t)tn_tensor_count(a); i++) {
            const double x = tn_get_real(a, a->data, i);
            const double y = tn_get_real(b, b->data, i);
            largest = fmax(largest, fabs(x));
            difference = isnan(x) == isnan(y) ? fmax(difference, fabs(x - y)) : INFINITY;
        }
        worst = fmax(worst, difference / largest);
    }
    return worst;
}

static void report(const side sides[SIDES], uint32_t rounds) {
    double* gains = allocate(rounds, sizeof *gains);
    for (uint32_t i = 0; i < rounds; i++) {
        gains[i] = sides[UNTUNED].times_ms[i] / sides[TUNED].times_ms[i];
    }
    sort_values(gains, rounds);
    for (int i = 0; i < SIDES; i++) sort_values(sides[i].times_ms, rounds);
    printf(
        "untuned %.3f ms, tuned %.3f ms, gain %.2f (quartiles %.2f to %.2f, %u rounds); "
        "the outputs differ by %.1e of their range\n",
        quantile(sides[UNTUNED].times_ms, rounds, 0.5),
        quantile(sides[TUNED].times_ms, rounds, 0.5), quantile(gains, rounds, 0.5),
        quantile(gains, rounds, 0.25), quantile(gains, rounds, 0.75), rounds, disagreement(sides));
    free(gains);
}

static tn_status compare(side sides[SIDES], const char* model, uint32_t rounds, tn_message* why) {
    for (int i = 0; i < SIDES; i++) TN_TRY(start(&sides[i], model, rounds, why));
    for (uint32_t round = 0; round < rounds; round++) {
        for (uint32_t turn = 0; turn < SIDES; turn++) {
            TN_TRY(time_run(&sides[(round + turn) % SIDES], round, why));
        }
    }
    report(sides, rounds);
    return TN_OK;
}

int main(int argc, char** argv) {
    side sides[SIDES] = {0};
    uint32_t rounds = 100;
    cli_parser parser = {"bench_tuning", "MODEL", "Time a model with and without tuning", argc,
                         argv};
    parser_add(&parser, &(cli_option){"rounds", "N", "Timed runs of each", .count = &rounds}, 1);
    inputs_add_options(&sides[TUNED].inputs, &parser);
    session_add_options(&sides[TUNED].session, &parser);
    parser_run(&parser, 1, 1);
    inputs_check_usage(&sides[TUNED].inputs, &parser);
    if (!sides[TUNED].session.tuning) usage_error(&parser, "it needs --tuning FILE");
    sides[UNTUNED] = sides[TUNED];
    sides[UNTUNED].session.tuning = NULL;

    tn_message why;
    const tn_status status = compare(sides, parser.operands[0], rounds, &why);
    if (status != TN_OK) notice("%s", why.text);
    for (int i = 0; i < SIDES; i++) {
        session_close(&sides[i].session);
        inputs_release(&sides[i].inputs);
        free(sides[i].times_ms);
    }
    parser_release(&parser);
    return status == TN_OK ? EXIT_SUCCESS : EXIT_FAILURE;
}
