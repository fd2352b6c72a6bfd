/// `tenon demo`: a real network that needs no model file.
#include <stdlib.h>

#include "base/allocation.h"
#include "base/elements.h"
#include "base/json.h"
#include "base/report.h"
#include "base/timing.h"
#include "commands.h"
#include "demo/log_mel.h"
#include "demo/spectrogram.h"
#include "demo/tune.h"
#include "files/claims.h"
#include "files/format.h"
#include "files/writing.h"
#include "interruption.h"
#include "outputs.h"
#include "plan/table.h"
#include "preprocessing/samples.h"
#include "profile.h"

typedef struct demo_job {
    cli_session session;
    cli_profile profile;
    tn_tensor audio;
    const char* directory;
    char* features_path;
    char* picture_path;  ///< NULL once it turns out that this build draws none.
    double run_ms;
    bool json;
} demo_job;

static tn_status read_audio(const char* path, tn_tensor* tensor, tn_message* why) {
    file_contents file;
    TN_TRY(file_read(path, &file, why));
    const input_recipe recipe = {.sample_rate = LOG_MEL_RATE, .is_waveform = true};
    const tn_status status = format_of(&file) == FORMAT_OTHER_AUDIO
                                 ? format_refuse(&file, why)
                                 : audio_to_input(&file, &recipe, tensor, why);
    free(file.data);
    return status;
}

static tn_status bind_audio(demo_job* job, const char* path, tn_message* why) {
    job->audio = *job->session.info->inputs[0];
    if (path) {
        TN_TRY(read_audio(path, &job->audio, why));
    } else {
        TN_TRY(tensor_allocate(&job->audio, why));
        tune_synthesise((float*)job->audio.data);
    }
    return tn_context_set_input(job->session.context, 0, &job->audio, why);
}

static tn_status claim_files(demo_job* job, tn_message* why) {
    job->features_path = format_text("%s/output_0.npy", job->directory);
    job->picture_path = format_text("%s/" SPECTROGRAM_NAME, job->directory);
    TN_TRY(outputs_claim(&job->session, job->directory, why));
    TN_TRY(claim_output(job->picture_path, &(file_kind){"a PNG picture", "\x89PNG"}, why));
    return profile_claim(&job->profile, why);
}

static tn_status write_files(demo_job* job, tn_message* why) {
    TN_TRY(outputs_write(&job->session, job->directory, why));
    const float* features = tn_context_output(job->session.context, 0)->data;
    const tn_status status = spectrogram_write(job->picture_path, features, why);
    if (status != TN_UNSUPPORTED) return status;
    notice("%s", why->text);
    free(job->picture_path);
    job->picture_path = NULL;
    return TN_OK;
}

static void print_result(const demo_job* job, const char* path, const tn_plan* plan) {
    if (job->json) {
        print_json(json_pack("{s:o, s:f, s:o, s:o}", "outputs", outputs_json(&job->session),
                             "run_ms", job->run_ms, "features", json_text(job->features_path),
                             "spectrogram", json_text(job->picture_path)));
        return;
    }
    print_line(stdout, "Whisper's log-mel features of %s", path ? path : "a synthesised tune");
    putchar('\n');
    json_t* document = plan_document(plan, job->session.info);
    plan_table_print(document);
    json_decref(document);
    outputs_print(&job->session);
    print_line(stdout, "Ran in %.1f ms. Wrote %s%s%s.", job->run_ms, job->features_path,
               job->picture_path ? " and " : "", job->picture_path ? job->picture_path : "");
}

static tn_status demo(demo_job* job, const char* path, tn_message* why) {
    TN_TRY(session_open(&job->session, "demo", why));
    TN_TRY(bind_audio(job, path, why));
    TN_TRY(claim_files(job, why));
    tn_context* context = job->session.context;
    const tn_plan* plan = NULL;
    TN_TRY(tn_context_plan(context, &plan, why));
    interruption_watch(context);
    const double start_ms = clock_ms();
    TN_TRY(profile_run(&job->profile, context, why));
    job->run_ms = clock_ms() - start_ms;
    TN_TRY(write_files(job, why));
    // A backend that failed in the run has changed the plan.
    TN_TRY(tn_context_plan(context, &plan, why));
    TN_TRY(profile_report(&job->profile, context, why));
    TN_TRY(files_commit(why));
    print_result(job, path, plan);
    return TN_OK;
}

tn_status command_demo(cli_parser* parser, tn_message* why) {
    demo_job job = {.directory = "."};
    const cli_option output = {"output", "DIR",
                               "Write output_0.npy and spectrogram.png here (default: .)", 'o',
                               .text = &job.directory};
    parser_add(parser, &output, 1);
    session_add_options(&job.session, parser);
    profile_add_option(&job.profile, parser);
    parser_add_json(parser, &job.json);
    parser_run(parser, 0, 1);
    session_check_usage(&job.session, parser);

    const tn_status status = demo(&job, parser->operands[0], why);
    interruption_end();
    session_close(&job.session);
    profile_release(&job.profile);
    tensor_release(&job.audio);
    free(job.features_path);
    free(job.picture_path);
    return status;
}
