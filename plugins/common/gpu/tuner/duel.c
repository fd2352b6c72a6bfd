#include "tuner/duel.h"

#include <math.h>
#include <stdlib.h>

/// A challenger must be ahead in all rounds but two. Its equal does that by chance once in 270
/// duels, if the noise is far above the margin, and a candidate that is truly ahead survives two
/// disturbed rounds.
enum { ROUNDS = 15, LOSSES_ALLOWED = 2 };
/// By this share of the holder's time, in the median round.
#define MARGIN 0.03
#define FAR_BEHIND 1.3

/// Short launches are repeated, so that a sample is long beside a clock's step and a submission.
#define SAMPLE_NS 1e6
enum { MOST_REPEATS = 32 };

static tn_status time_once(gpu_bench* bench, gpu_duellist who, uint32_t repeats, double* out_ns,
                           tn_message* why) {
    TN_TRY(gpu_bench_time(bench, who.launches, who.count, repeats, out_ns, why));
    *out_ns = fmax(*out_ns, 1);
    return TN_OK;
}

/// This also warms both up, and lets a driver finish compiling.
static tn_status choose_repeats(gpu_bench* bench, const gpu_duellist pair[2], uint32_t* out_repeats,
                                tn_message* why) {
    double times[2];
    for (int who = 0; who < 2; who++) TN_TRY(time_once(bench, pair[who], 1, &times[who], why));
    *out_repeats = (uint32_t)fmin(ceil(SAMPLE_NS / fmin(times[0], times[1])), MOST_REPEATS);
    return TN_OK;
}

/// The challenger's time over the holder's. They take turns to go first.
static tn_status play_round(gpu_bench* bench, const gpu_duellist pair[2], uint32_t round,
                            uint32_t repeats, double* out_ratio, tn_message* why) {
    double times[2];
    for (uint32_t turn = 0; turn < 2; turn++) {
        const uint32_t who = (round + turn) % 2;
        TN_TRY(time_once(bench, pair[who], repeats, &times[who], why));
    }
    *out_ratio = times[1] / times[0];
    return TN_OK;
}

static int compare(const void* a, const void* b) {
    return (*(const double*)a > *(const double*)b) - (*(const double*)a < *(const double*)b);
}

tn_status gpu_duel(gpu_bench* bench, gpu_duellist holder, gpu_duellist challenger,
                   gpu_outcome* out_outcome, tn_message* why) {
    const gpu_duellist pair[] = {holder, challenger};
    uint32_t repeats = 1;
    TN_TRY(choose_repeats(bench, pair, &repeats, why));
    double ratios[ROUNDS];
    uint32_t played = 0;
    uint32_t losses = 0;
    for (; played < ROUNDS && losses <= LOSSES_ALLOWED; played++) {
        TN_TRY(play_round(bench, pair, played, repeats, &ratios[played], why));
        losses += ratios[played] >= 1;
    }
    qsort(ratios, played, sizeof *ratios, compare);
    const double median = ratios[played / 2];
    if (losses <= LOSSES_ALLOWED && median <= 1 - MARGIN) {
        *out_outcome = GPU_WINS;
    } else {
        *out_outcome = median < FAR_BEHIND ? GPU_CLOSE : GPU_FAR_BEHIND;
    }
    return TN_OK;
}
