/// `tenon run`: one run, from files to files.
#include "base/json.h"
#include "commands.h"
#include "dump.h"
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
        printf("  %s (class %lld)\n", json_string_value(json_object_get(entry, "label")),
               (long long)json_integer_value(json_object_get(entry, "index")));
    }
}

static tn_status print_result(const run_job* job, tn_message* why) {
    json_t* classes = NULL;
    if (job->labels_path) TN_TRY(outputs_classify(&job->session, &job->labels, &classes, why));
    if (job->json) {
        print_json(
            json_pack("{s:o, s:O*}", "outputs", outputs_json(&job->session), "classes", classes));
    } else if (classes) {
        print_classes(classes);
    } else {
        outputs_print(&job->session);
    }
    json_decref(classes);
    return TN_OK;
}

static tn_status run(run_job* job, const char* model, tn_message* why) {
    if (job->labels_path) TN_TRY(labels_read(job->labels_path, &job->labels, why));
    TN_TRY(session_open(&job->session, model, why));
    TN_TRY(inputs_bind(&job->inputs, &job->session, MISSING_IS_ERROR, why));
    interruption_watch(job->session.context);
    profile_start(&job->profile, job->session.context);
    TN_TRY(job->profile.path ? tn_context_run(job->session.context, why)
                             : dump_run(&job->dump, job->session.context, why));
    if (job->directory) TN_TRY(outputs_write(&job->session, job->directory, why));
    TN_TRY(print_result(job, why));
    return profile_report(&job->profile, job->session.context, why);
}

tn_status command_run(cli_parser* parser, tn_message* why) {
    run_job job = {0};
    const cli_option options[] = {
        {"output", "DIR", "Write DIR/output_N.npy", 'o', .text = &job.directory},
        {"labels", "FILE", "Print the top classes, named by the file's lines",
         .text = &job.labels_path},
    };
    inputs_add_options(&job.inputs, parser);
    parser_add(parser, options, TN_COUNT(options));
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
    return status;
}
