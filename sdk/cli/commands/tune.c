/// `tenon tune`: compiles a model while its backend measures, and saves each finding as it comes.
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/json.h"
#include "base/report.h"
#include "base/timing.h"
#include "commands.h"
#include "inputs.h"
#include "tune/findings.h"
#include "tune/progress.h"

typedef struct tune_job {
    cli_session session;
    cli_inputs inputs;
    uint32_t budget_s;   ///< 0: none.
    double deadline_ms;  ///< Set at the first measurement, so that every run gets somewhere.
    bool json;
    findings findings;
    progress_bar bar;
    bool stopped;       ///< By the budget or a signal.
    tn_status storing;  ///< The first failure to keep a finding, with its reason.
    tn_message storing_why;
} tune_job;

/// Set on whichever thread takes the signal.
static atomic_bool interrupted;

static void note_interruption(int number) {
    (void)number;
    interrupted = true;
}

/// The first signal lets the backend settle for what it has. A second one ends the process.
static void catch_interruptions(void) {
    const struct sigaction action = {.sa_handler = note_interruption,
                                     .sa_flags = (int)(SA_RESETHAND | SA_RESTART)};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
}

static tn_tuning_answer on_tuning(void* user, const tn_tuning_progress* progress) {
    tune_job* job = user;
    if (progress->data && job->storing == TN_OK) {
        job->storing = findings_take(&job->findings, progress->backend, progress->data,
                                     progress->size, &job->storing_why);
    }
    if (job->budget_s && progress->subject && job->deadline_ms == 0) {
        job->deadline_ms = clock_ms() + job->budget_s * 1e3;
    }
    const bool is_late = job->deadline_ms != 0 && clock_ms() >= job->deadline_ms;
    const bool is_done = !progress->subject && progress->fraction == 1;
    job->stopped |= (interrupted || is_late) && !is_done;
    if (job->stopped || job->storing != TN_OK) return TN_TUNING_CANCEL;
    progress_show(&job->bar, progress->fraction, progress->subject);
    return TN_TUNING_GO_ON;
}

static tn_status discard(tn_writer* writer, const void* data, size_t size, tn_message* why) {
    (void)writer;
    (void)data;
    (void)size;
    (void)why;
    return TN_OK;
}

static tn_status check_backend_tunes(const cli_session* session, tn_message* why) {
    char* first = session_first_backend(session);
    tn_writer writer = {sizeof writer, discard};
    const tn_status status = tn_compiled_save_tuning(session->compiled, first, &writer, why);
    free(first);
    return status;
}

static tn_status compile(tune_job* job, const char* model, tn_message* why) {
    cli_session* session = &job->session;
    if (!job->findings.file_exists) session->tuning = NULL;
    session->on_tuning = on_tuning;
    session->tuning_user = job;
    TN_TRY(session_open(session, model, why));
    TN_TRY(check_backend_tunes(session, why));
    // A model with symbolic sizes is specialised, and so tuned, only now.
    TN_TRY(inputs_bind(&job->inputs, session, MISSING_IS_RANDOM, why));
    const tn_plan* plan = NULL;
    return tn_context_plan(session->context, &plan, why);
}

static void print_result(const tune_job* job) {
    const size_t count = job->findings.found.count;
    const double tuning_ms = clock_ms() - job->bar.start_ms;
    if (job->json) {
        print_json(json_pack("{s:o, s:I, s:b, s:f}", "file", json_text(job->findings.path), "tuned",
                             (json_int_t)count, "complete", !job->stopped, "tuning_ms", tuning_ms));
        return;
    }
    printf("Saved %zu new row%s in ", count, count == 1 ? "" : "s");
    print_untrusted(job->findings.path, stdout);
    printf(" after %.1f s.\n", tuning_ms / 1e3);
}

static tn_status tune(tune_job* job, const char* model, tn_message* why) {
    TN_TRY(findings_open(&job->findings, job->session.tuning, why));
    catch_interruptions();
    job->bar = progress_start();
    const tn_status status = compile(job, model, why);
    if (status == TN_OK && !job->stopped) progress_show(&job->bar, 1, NULL);
    progress_end(&job->bar);
    if (job->storing != TN_OK) return tn_fail(why, job->storing, "%s", job->storing_why.text);
    if (status != TN_OK && status != TN_CANCELLED) return status;
    TN_TRY(findings_finish(&job->findings, why));
    print_result(job);
    if (!job->stopped) return status;
    if (interrupted) {
        return tn_fail(why, TN_CANCELLED, "interrupted. The same command goes on from here.");
    }
    notice("the budget of %u s is spent. The same command goes on from here.", job->budget_s);
    return TN_OK;
}

static tn_tuning_level level_named(const cli_parser* parser, const char* name) {
    if (!strcmp(name, "rapid")) return TN_TUNING_RAPID;
    if (!strcmp(name, "normal")) return TN_TUNING_NORMAL;
    if (!strcmp(name, "exhaustive")) return TN_TUNING_EXHAUSTIVE;
    usage_error(parser, "--level is rapid, normal or exhaustive, not \"%s\"", name);
}

tn_status command_tune(cli_parser* parser, tn_message* why) {
    tune_job job = {0};
    const char* level = "normal";
    const cli_option options[] = {
        {"level", "LEVEL", "rapid, normal (the default) or exhaustive", .text = &level},
        {"budget", "SECONDS", "Stop measuring after this long, and keep what was found",
         .count = &job.budget_s},
    };
    parser_add(parser, options, TN_COUNT(options));
    inputs_add_options(&job.inputs, parser);
    session_add_carry_option(&job.session, parser);
    session_add_options(&job.session, parser);
    // The candidates that lose would push useful kernels out of the user's cache.
    job.session.compiles_afresh = true;
    parser_add_json(parser, &job.json);
    parser_run(parser, 1, 1);
    session_check_usage(&job.session, parser);
    inputs_check_usage(&job.inputs, parser);
    job.session.tuning_level = level_named(parser, level);
    if (!job.session.backends) {
        usage_error(parser, "tune needs --backend ID");
    }
    if (!job.session.tuning) {
        usage_error(parser, "tune needs --tuning FILE, which it creates or adds to");
    }

    const tn_status status = tune(&job, parser->operands[0], why);
    session_close(&job.session);
    inputs_release(&job.inputs);
    findings_release(&job.findings);
    return status;
}
