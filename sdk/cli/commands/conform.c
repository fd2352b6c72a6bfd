/// `tenon conform`: tests a backend against the reference one, and against the plugin contract.
#include <conformance/catalogue.h>
#include <conformance/reproducer/reproducer.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "base/json.h"
#include "base/timing.h"
#include "commands.h"
#include "conform/model_cases.h"
#include "conform/tally.h"
#include "files/claims.h"
#include "files/file.h"
#include "files/writing.h"
#include "interruption.h"
#include "session.h"
#include "tune/tuning_file.h"

typedef struct conform_command {
    tally results;
    cli_session session;
    model_cases model;
    const char* filter;
    const char* junit;
    const char* html;
    const char* via;
    const char* remote_host;
    const char* reproducer;
    char stored_id[64];
    uint32_t time_limit;
    bool bench;
    bool fails_fast;
    bool list;
    bool json;
    double drawn_ms;
} conform_command;

static void draw_progress(conform_command* self, const test_case* test) {
    static const char full[] = "##############################";
    const double now = clock_ms();
    if (now - self->drawn_ms < 100 || !isatty(STDERR_FILENO)) return;
    self->drawn_ms = now;
    const int width = sizeof full - 1;
    fprintf(stderr, "\r[%-*.*s] %zu/%zu, %u failed, %s\033[K", width,
            (int)(self->results.finished * width / self->results.selected), full,
            self->results.finished, self->results.selected, self->results.all.failed, test->layer);
}

static void take_result(supervisor* run, const test_case* test, const case_result* result) {
    conform_command* self = (conform_command*)run;
    tally_add(&self->results, test, result);
    draw_progress(self, test);
}

static conform_level level_named(const cli_parser* parser, const char* name) {
    for (conform_level level = 0; level < LEVEL_COUNT; level++) {
        if (strcmp(name, level_name(level)) == 0) return level;
    }
    usage_error(parser, "--level is quick, standard or deep, not \"%s\"", name);
}

/// It is the one word that a remote shell may or may not read, so it must mean the same to both.
static void check_remote_host(const conform_command* self, const cli_parser* parser) {
    const char* path = self->remote_host;
    if (!path) return;
    if (!self->via) usage_error(parser, "--remote-host needs --via");
    if (*path && *path != '-' && !strpbrk(path, " \t\r\n\"'`$\\&|;<>(){}[]*?!#")) return;
    usage_error(parser,
                "--remote-host needs a path without spaces or a shell's special characters, not "
                "\"%s\"",
                path);
}

static conform_settings parse(conform_command* self, cli_parser* parser) {
    const char* level = level_name(LEVEL_STANDARD);
    const cli_option options[] = {
        {"level", "LEVEL", "quick, standard (the default) or deep", .text = &level},
        {"filter", "GLOB", "Run only the cases whose layer/case matches", .text = &self->filter},
        {"seed", "N", "Draw other shapes and values (default: 0)", .text = &self->session.seed},
        {"case", "FILE", "Replay a reproducer from `tenon diff`, by default on its own backend",
         .text = &self->reproducer},
        {"junit", "FILE", "Also write the results as JUnit XML", .text = &self->junit},
        {"html", "FILE", "Also write a report as one HTML page; implies --bench",
         .text = &self->html},
        {"via", "COMMAND", "Run the cases through a command, such as 'ssh board'",
         .text = &self->via},
        {"remote-host", "PATH", "Where tenon-host is behind --via (default: on its PATH)",
         .text = &self->remote_host},
        {"bench", NULL, "Time each layer beside the CPU backend", .flag = &self->bench},
        {"timeout", "SECONDS", "The time limit of a case (default: 30)",
         .count = &self->time_limit},
        {"fail-fast", NULL, "Stop at the first failure", .flag = &self->fails_fast},
        {"list", NULL, "Print the names of the cases, and run none", .flag = &self->list},
    };
    cli_session* session = &self->session;
    // The plugin's compiler is under test too.
    session->compiles_afresh = true;
    parser_add(parser, options, TN_COUNT(options));
    model_cases_add_options(&self->model, session, parser);
    session_add_backend_options(session, parser);
    session_add_plugin_option(session, parser);
    parser_add_json(parser, &self->json);
    parser_run(parser, 0, 1);
    session_check_usage(session, parser);
    model_cases_check_usage(&self->model, parser);
    if (self->model.model && (self->reproducer || self->bench))
        usage_error(parser, "--model does not go with --case or --bench");
    if (self->reproducer && (self->filter || session->seed || self->bench || self->list))
        usage_error(parser, "--case does not go with --filter, --seed, --bench or --list");
    if (self->list && (self->junit || self->html || self->bench))
        usage_error(parser,
                    "--list runs nothing, so it does not go with --junit, --html or --bench");
    check_remote_host(self, parser);
    if (!self->list && !self->reproducer && !parser->operand_count)
        usage_error(parser, "conform needs %s", parser->synopsis);
    return (conform_settings){
        .plugin = parser->operands[0],
        .reproducer = self->reproducer,
        .filter = self->filter,
        .device = session->device,
        .tuning = session->tuning,
        .cache = session->cache,
        .level = level_named(parser, level),
        .seed = session_seed(session),
        .allow = session_allowances(session),
        .threads = session->threads,
        .bench = self->bench || (self->html && !self->reproducer && !self->model.model),
        .isolate = session->isolate,
        .options = session->backend_options.items,
        .option_count = session->backend_options.count,
        .plugin_paths = session->plugins.items,
        .plugin_path_count = session->plugins.count,
    };
}

static tn_status verdict(const conform_command* self, tn_message* why) {
    const counts* all = &self->results.all;
    const char* plugin = self->results.run.settings->plugin;
    if (!self->results.selected) {
        return tn_fail(why, TN_NOT_FOUND,
                       "no case matches \"%s\". `tenon conform --list` names them all.",
                       self->filter);
    }
    if (all->failed) return tn_fail(why, TN_DEVICE_ERROR, "%s does not conform.", plugin);
    if (all->passed) return TN_OK;
    return tn_fail(why, TN_UNSUPPORTED, "%s ran none of the cases, so it does not pass.", plugin);
}

static tn_status list_cases(const conform_command* self, tn_message* why) {
    if (!self->results.selected) return verdict(self, why);
    const catalogue* cases = self->results.run.cases;
    json_t* names = json_array();
    for (size_t i = 0; i < cases->count; i++) {
        if (!case_matches(&cases->cases[i], self->filter)) continue;
        json_array_append_new(names, json_string(cases->cases[i].name));
        if (!self->json) puts(cases->cases[i].name);
    }
    if (self->json) print_json(json_pack("{s:O}", "cases", names));
    json_decref(names);
    return TN_OK;
}

static tn_status check_tuning_file(const char* path, tn_message* why) {
    file_contents file;
    TN_TRY(tuning_file_read(path, &file, why));
    free(file.data);
    return TN_OK;
}

static tn_status write_report(const char* path, void (*writer)(const tally*, FILE*),
                              const tally* results, tn_message* why) {
    if (!path) return TN_OK;
    FILE* stream = NULL;
    TN_TRY(file_create(path, &stream, why));
    writer(results, stream);
    return file_finish(why);
}

static tn_status report(const conform_command* self, tn_message* why) {
    const tally* results = &self->results;
    if (self->json) tally_print_json(results);
    if (!self->json && results->selected) tally_print_text(results);
    fflush(stdout);
    if (!results->selected) return TN_OK;
    // JUnit has no way to say that a run ended early, and a server would show a pass.
    if (!results->stop_reason) TN_TRY(write_report(self->junit, tally_write_junit, results, why));
    TN_TRY(write_report(self->html, tally_write_page, results, why));
    return files_commit(why);
}

static tn_status run_timed(tally* results, tn_message* why) {
    struct tm now;
    gmtime_r(&(time_t){time(NULL)}, &now);
    strftime(results->date, sizeof results->date, "%Y-%m-%dT%H:%M:%SZ", &now);
    const double start = clock_ms();
    const tn_status status = supervisor_run(&results->run, why);
    results->seconds = (clock_ms() - start) / 1e3;
    return status;
}

static tn_status run_and_report(conform_command* self, tn_message* why) {
    if (self->session.tuning) TN_TRY(check_tuning_file(self->session.tuning, why));
    TN_TRY(claim_output(self->junit, &(file_kind){"a JUnit report"}, why));
    TN_TRY(claim_output(self->html, &(file_kind){"an HTML report"}, why));
    self->results.run.way.interrupted = interruption_defer();
    tn_message stop;
    const tn_status ran = run_timed(&self->results, &stop);
    if (self->drawn_ms > 0) fputs("\r\033[K", stderr);
    if (ran != TN_OK) self->results.stop_reason = stop.text;
    const tn_status reported = ran == TN_OK || self->results.finished ? report(self, why) : TN_OK;
    self->results.stop_reason = NULL;
    interruption_end();
    TN_TRY(reported);
    return ran == TN_OK ? verdict(self, why) : tn_fail(why, ran, "%s", stop.text);
}

/// Checks the reproducer, and makes its backend the plugin unless the user named one.
static tn_status adopt_reproducer(conform_command* self, conform_settings* settings,
                                  tn_message* why) {
    reproducer_file file;
    const tn_status status = reproducer_read(self->reproducer, &file, why);
    if (status == TN_OK && !settings->plugin) {
        snprintf(self->stored_id, sizeof self->stored_id, "%s", file.contents.backend);
        settings->plugin = self->stored_id;
    }
    reproducer_file_release(&file);
    return status;
}

tn_status command_conform(cli_parser* parser, tn_message* why) {
    conform_command self = {.time_limit = DEFAULT_TIME_LIMIT};
    conform_settings settings = parse(&self, parser);
    if (self.reproducer) TN_TRY(adopt_reproducer(&self, &settings, why));
    if (self.model.model) {
        TN_TRY(model_cases_make(&self.model, &self.session, settings.plugin, why));
        settings.reproducer = self.model.path;
        self.results.model_options = self.model.options;
        self.results.model_option_count = self.model.option_count;
    }
    catalogue cases;
    TN_TRY(catalogue_for(&settings, &cases, why));
    for (size_t i = 0; i < cases.count; i++)
        self.results.selected += case_matches(&cases.cases[i], self.filter);
    self.results.run =
        (supervisor){.settings = &settings,
                     .cases = &cases,
                     .way = {self.via, self.remote_host ? self.remote_host : DEFAULT_REMOTE_HOST},
                     .time_limit = self.time_limit,
                     .fails_fast = self.fails_fast,
                     .report = take_result};
    const tn_status status = self.list ? list_cases(&self, why) : run_and_report(&self, why);
    tally_release(&self.results);
    free(cases.cases);
    model_cases_release(&self.model);
    return status;
}
