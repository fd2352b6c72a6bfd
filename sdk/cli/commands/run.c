/// `tenon run`: one run, from files to files.
#include "base/json.h"
#include "base/report.h"
#include "commands.h"
#include "dump.h"
#include "files/writing.h"
#include "inputs.h"
#include "interruption.h"
#include "outputs.h"
#include "profile.h"

typedef struct run_job {
    cli_session session;
    cli_inputs inputs;
    cli_profile profile;
    cli_dump dump;
    const char* directory;
    const char* labels_path;
    label_list labels;
    json_t* classes;
    bool json;
} run_job;

static void print_classes(const json_t* classes) {
    for (size_t i = 0; i < json_array_size(classes); i++) {
        const json_t* entry = json_array_get(classes, i);
        const json_t* score = json_object_get(entry, "score");
        if (json_is_null(score)) {
            printf("%9s", "infinite");
        } else {
            printf("%9.4f", json_real_value(score));
        }
        print_line(stdout, "  %s (class %lld)", json_string_value(json_object_get(entry, "label")),
                   (long long)json_integer_value(json_object_get(entry, "index")));
    }
}

static void print_result(const run_job* job) {
    if (job->json) {
        print_json(json_pack("{s:o, s:O*, s:o}", "outputs", outputs_json(&job->session), "classes",
                             job->classes, "fallbacks", outputs_fallbacks(&job->session)));
    } else if (job->classes) {
        print_classes(job->classes);
    } else {
        outputs_print(&job->session);
    }
}

static tn_status run(run_job* job, const char* model, tn_message* why) {
    cli_session* session = &job->session;
    if (job->labels_path) TN_TRY(labels_read(job->labels_path, &job->labels, why));
    TN_TRY(session_open(session, model, why));
    TN_TRY(inputs_bind(&job->inputs, session, MISSING_IS_ERROR, why));
    TN_TRY(outputs_claim(session, job->directory, why));
    TN_TRY(dump_claim(&job->dump, why));
    TN_TRY(profile_claim(&job->profile, why));
    interruption_watch(session->context);
    TN_TRY(job->profile.path ? profile_run(&job->profile, session->context, why)
                             : dump_run(&job->dump, &job->inputs, session->context, why));
    if (job->labels_path) TN_TRY(outputs_classify(session, &job->labels, &job->classes, why));
    TN_TRY(outputs_write(session, job->directory, why));
    TN_TRY(profile_report(&job->profile, session->context, why));
    TN_TRY(files_commit(why));
    print_result(job);
    return TN_OK;
}

tn_status command_run(cli_parser* parser, tn_message* why) {
    run_job job = {0};
    const cli_option options[] = {
        {"output", "DIR", "Write DIR/output_N.npy", 'o', .text = &job.directory},
        {"labels", "FILE", "Print the top classes, named by the file's lines or JSON",
         .text = &job.labels_path},
    };
    inputs_add_options(&job.inputs, parser);
    parser_add(parser, options, TN_COUNT(options));
    session_add_carry_option(&job.session, parser);
    session_add_options(&job.session, parser);
    profile_add_option(&job.profile, parser);
    dump_add_option(&job.dump, parser);
    parser_add_json(parser, &job.json);
    parser_run(parser, 1, 1);
    session_check_usage(&job.session, parser);
    inputs_check_usage(&job.inputs, parser);
    if (job.profile.path && job.dump.directory)
        usage_error(parser, "--dump would distort --profile; use one at a time");

    const tn_status status = run(&job, parser->operands[0], why);
    interruption_end();
    session_close(&job.session);
    inputs_release(&job.inputs);
    profile_release(&job.profile);
    labels_release(&job.labels);
    json_decref(job.classes);
    return status;
}
