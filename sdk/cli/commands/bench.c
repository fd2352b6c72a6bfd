/// `tenon bench`: the time of a run from host inputs to host outputs, and the cost of starting.
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/allocation.h"
#include "base/json.h"
#include "base/timing.h"
#include "carried_inputs.h"
#include "commands.h"
#include "decoding.h"
#include "files/writing.h"
#include "inputs.h"
#include "interruption.h"
#include "outputs.h"
#include "profile.h"

/// Without `--runs`, there are as many runs as fit in the budget, within these bounds.
enum { BUDGET_MS = 1000, MIN_RUNS = 5, MIN_DECODING_RUNS = 3, MAX_RUNS = 10000 };

typedef struct bench_job {
    cli_session session;
    cli_inputs inputs;
    cli_profile profile;
    cli_decoding decoding;
    const char* directory;
    bool json;
    uint32_t runs;
    tn_compile_statistics start;  ///< After the first run.
    double* times_ms;
    double* prompt_ms;  ///< This and the next are the parts of each run of a decoder.
    double* tokens_ms;
} bench_job;

/// The peak resident set in MiB, or NaN. getrusage would include the peak of the parent process
/// at the time of the fork.
static double peak_rss_mb(void) {
    file_contents status;
    if (file_read("/proc/self/status", &status, NULL) != TN_OK) return NAN;
    const char* line = strstr((const char*)status.data, "VmHWM:");
    const double kib = line ? strtod(line + strlen("VmHWM:"), NULL) : NAN;
    free(status.data);
    return kib / 1024;
}

/// Makes the next run do the same work as the last. Carried state goes on where it can, as it does
/// in a stream.
static tn_status rewind_state(bench_job* job, tn_message* why) {
    const bool is_stream = job->session.carries.count && !job->decoding.tokens;
    if (is_stream && carried_cut_back(&job->session, job->inputs.tensors)) return TN_OK;
    TN_TRY(inputs_restart(&job->inputs, job->session.context, why));
    interruption_renew();
    return TN_OK;
}

static tn_status time_run(bench_job* job, uint32_t index, tn_message* why) {
    tn_context* context = job->session.context;
    if (job->decoding.tokens) {
        TN_TRY(decoding_run(&job->decoding, &job->inputs, context, &job->profile,
                            &job->prompt_ms[index], &job->tokens_ms[index], why));
        job->times_ms[index] = job->prompt_ms[index] + job->tokens_ms[index];
        return TN_OK;
    }
    const double start = clock_ms();
    const tn_status status = profile_run(&job->profile, context, why);
    job->times_ms[index] = clock_ms() - start;
    return status;
}

static tn_status time_runs(bench_job* job, double* out_first_ms, tn_message* why) {
    const uint32_t least = job->decoding.tokens ? MIN_DECODING_RUNS : MIN_RUNS;
    const uint32_t limit = job->runs ? job->runs : MAX_RUNS;
    job->times_ms = allocate(limit, sizeof *job->times_ms);
    job->prompt_ms = allocate(limit, sizeof *job->prompt_ms);
    job->tokens_ms = allocate(limit, sizeof *job->tokens_ms);
    TN_TRY(time_run(job, 0, why));
    *out_first_ms = job->times_ms[0];
    job->start.struct_size = sizeof job->start;
    tn_compiled_statistics(job->session.compiled, &job->start);
    profile_forget_steps(&job->profile);
    const double deadline = job->runs ? INFINITY : clock_ms() + BUDGET_MS;
    job->runs = 0;
    while (job->runs < limit && (job->runs < least || clock_ms() < deadline)) {
        TN_TRY(rewind_state(job, why));
        TN_TRY(time_run(job, job->runs++, why));
        TN_TRY(profile_follow_plan(&job->profile, job->session.context, why));
    }
    sort_values(job->times_ms, job->runs);
    return TN_OK;
}

static void add_measure(json_t* result, const char* key, double value) {
    json_object_set_new(result, key, json_measure(value));
}

/// Of one sequence of the batch, in the median run.
static double tokens_per_second(uint32_t tokens, double* times_ms, uint32_t runs) {
    sort_values(times_ms, runs);
    return 1e3 * tokens / quantile(times_ms, runs, 0.5);
}

static void report_decoding(const bench_job* job, json_t* result) {
    const cli_decoding* decoding = &job->decoding;
    const double prompt = tokens_per_second(decoding->prompt, job->prompt_ms, job->runs);
    const double decode = tokens_per_second(decoding->tokens, job->tokens_ms, job->runs);
    json_object_set_new(result, "prompt_tokens", json_integer(decoding->prompt));
    add_measure(result, "prompt_tokens_per_s", prompt);
    json_object_set_new(result, "decode_tokens", json_integer(decoding->tokens));
    add_measure(result, "decode_tokens_per_s", decode);
    if (job->json) return;
    fprintf(stderr, "prompt: %5u tokens, %8.1f a second\n", decoding->prompt, prompt);
    fprintf(stderr, "decode: %5u tokens, %8.1f a second\n", decoding->tokens, decode);
}

/// What the start owed to the cache. Later runs may meet other shapes, and are no part of it.
static void report_cache(const tn_compile_statistics* start, json_t* result) {
    json_object_set_new(result, "cache_hits", json_integer((json_int_t)start->artifact_hits));
    json_object_set_new(result, "cache_misses", json_integer((json_int_t)start->artifacts_made));
}

static tn_status bench(bench_job* job, const char* model, tn_message* why) {
    const double start_rss_mb = peak_rss_mb();
    const double start_ms = clock_ms();
    TN_TRY(session_load(&job->session, model, why));
    if (job->decoding.tokens) TN_TRY(decoding_check_model(job->session.info, why));
    TN_TRY(session_compile(&job->session, why));
    const double load_ms = clock_ms() - start_ms;
    TN_TRY(inputs_bind(&job->inputs, &job->session, MISSING_IS_RANDOM, why));
    TN_TRY(outputs_claim(&job->session, job->directory, why));
    TN_TRY(profile_claim(&job->profile, why));
    interruption_watch(job->session.context);
    double first_run_ms = 0;
    TN_TRY(time_runs(job, &first_run_ms, why));
    const double end_rss_mb = peak_rss_mb();
    TN_TRY(outputs_write(&job->session, job->directory, why));
    TN_TRY(profile_report(&job->profile, job->session.context, why));
    TN_TRY(files_commit(why));

    json_t* result = json_object();
    add_measure(result, "median_ms", quantile(job->times_ms, job->runs, 0.5));
    add_measure(result, "min_ms", job->times_ms[0]);
    add_measure(result, "p90_ms", quantile(job->times_ms, job->runs, 0.9));
    add_measure(result, "load_ms", load_ms);
    add_measure(result, "first_run_ms", first_run_ms);
    report_cache(&job->start, result);
    add_measure(result, "peak_rss_mb", end_rss_mb);
    add_measure(result, "start_rss_mb", start_rss_mb);
    json_object_set_new(result, "runs", json_integer(job->runs));
    if (job->decoding.tokens) report_decoding(job, result);
    json_object_set_new(result, "fallbacks", outputs_fallbacks(&job->session));
    print_json(result);
    return TN_OK;
}

tn_status command_bench(cli_parser* parser, tn_message* why) {
    bench_job job = {0};
    const cli_option options[] = {
        {"runs", "N", "Timed runs, after the first (default: about a second's worth)",
         .count = &job.runs},
        {"output", "DIR", "Write the last run's outputs to DIR/output_N.npy", 'o',
         .text = &job.directory},
        {"json", NULL, "Print the result as JSON, which is the default", .flag = &job.json},
    };
    inputs_add_options(&job.inputs, parser);
    parser_add(parser, options, TN_COUNT(options));
    decoding_add_options(&job.decoding, parser);
    session_add_carry_option(&job.session, parser);
    session_add_options(&job.session, parser);
    profile_add_option(&job.profile, parser);
    parser_run(parser, 1, 1);
    session_check_usage(&job.session, parser);
    inputs_check_usage(&job.inputs, parser);
    decoding_prepare(&job.decoding, &job.session, &job.inputs);
    job.inputs.outputs_are_kept = job.directory != NULL;

    const tn_status status = bench(&job, parser->operands[0], why);
    interruption_end();
    session_close(&job.session);
    inputs_release(&job.inputs);
    profile_release(&job.profile);
    free(job.times_ms);
    free(job.prompt_ms);
    free(job.tokens_ms);
    return status;
}
