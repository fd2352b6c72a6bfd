#include "session.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "base/allocation.h"
#include "base/report.h"
#include "demo/log_mel.h"
#include "files/claims.h"
#include "files/file.h"
#include "plan/document.h"
#include "tune/tuning_file.h"

void session_add_plugin_option(cli_session* session, cli_parser* parser) {
    const cli_option option = {"plugin", "FILE.so", "Load this plugin first; repeatable",
                               .list = &session->plugins};
    parser_add(parser, &option, 1);
}

void session_add_timeout_option(cli_session* session, cli_parser* parser) {
    const cli_option option = {"isolate-timeout", "SECONDS",
                               "When a call into an isolated plugin counts as a hang",
                               .count = &session->isolate_timeout};
    parser_add(parser, &option, 1);
}

void session_add_model_options(cli_session* session, cli_parser* parser) {
    const cli_option options[] = {
        {"signature", "NAME", "The entry point, in a model with several",
         .text = &session->signature},
        {"memory-budget", "SIZE", "Fail where the model would take more host memory, such as 512M",
         .bytes = &session->memory_budget},
    };
    parser_add(parser, options, TN_COUNT(options));
    session_add_plugin_option(session, parser);
}

void session_add_backend_options(cli_session* session, cli_parser* parser) {
    const cli_option options[] = {
        {"device", "INDEX|NAME", "The first backend's device", .text = &session->device},
        {"threads", "N", "Threads to use (default: one for each CPU that it may use)",
         .count = &session->threads},
        {"fast-math", NULL,
         "Allow float requantization, large Winograd tiles, tf32 and loss of NaN",
         .flag = &session->fast_math},
        {"fp16", NULL, "Allow f32 tensors to be stored and computed as f16",
         .flag = &session->fp16},
        {"bf16", NULL, "Allow f32 tensors to be computed as bf16", .flag = &session->bf16},
        {"tuning", "FILE", "A tuning file, Tenon's or CLTuner's", .text = &session->tuning},
        {"cache", "DIR", "Keep compiled kernels here, and never evict them",
         .text = &session->cache},
        {"no-cache", NULL, "Do not use the default cache, ~/.cache/tenon",
         .flag = &session->no_cache},
        {"option", "ID.KEY=VALUE", "A backend's own option; repeatable",
         .list = &session->backend_options},
        {"isolate", NULL, "Run backends in child processes, which contain crashes and hangs",
         .flag = &session->isolate},
    };
    parser_add(parser, options, TN_COUNT(options));
}

uint32_t session_allowances(const cli_session* session) {
    return (session->fast_math ? TN_ALLOW_FAST_MATH : 0) | (session->fp16 ? TN_ALLOW_FP16 : 0) |
           (session->bf16 ? TN_ALLOW_BF16 : 0);
}

uint64_t session_seed(const cli_session* session) {
    return session->seed ? strtoull(session->seed, NULL, 10) : 0;
}

void session_check_usage(const cli_session* session, const cli_parser* parser) {
    if (session->cache && session->no_cache)
        usage_error(parser, "--cache and --no-cache cannot be used together");
    const char* seed = session->seed;
    if (seed && (!*seed || seed[strspn(seed, "0123456789")] || session_seed(session) > INT64_MAX)) {
        usage_error(parser, "--seed needs a whole number from 0 up, not \"%s\"", seed);
    }
    for (uint32_t i = 0; i < session->backend_options.count; i++) {
        const char* option = session->backend_options.items[i];
        if (fnmatch("[!.=]*.[!=]*=*", option, 0) == 0) continue;
        usage_error(parser, "--option needs the form ID.KEY=VALUE, not \"%s\"", option);
    }
    for (uint32_t i = 0; i < session->carries.count; i++) {
        const char* carry = session->carries.items[i];
        if (fnmatch("[!=]*=?*", carry, 0) == 0) continue;
        usage_error(parser, "--carry needs the form OUTPUT=INPUT, not \"%s\"", carry);
    }
}

char* session_first_backend(const cli_session* session) {
    const char* names = session->backends + strspn(session->backends, " ");
    return format_text("%.*s", (int)strcspn(names, ", "), names);
}

void session_add_carry_option(cli_session* session, cli_parser* parser) {
    const cli_option option = {"carry", "OUT=IN",
                               "Keep an output as the next run's input; * matches; repeatable",
                               .list = &session->carries};
    parser_add(parser, &option, 1);
}

void session_add_options(cli_session* session, cli_parser* parser) {
    const cli_option options[] = {
        {"backend", "ID[,ID...]", "Backends in order of priority (default: the planner chooses)",
         .text = &session->backends},
        {"strict", NULL, "Fail where a backend declines or fails, and do not fall back",
         .flag = &session->strict},
        {"measure", NULL, "Place nodes by timing each backend; --cache keeps the timings",
         .flag = &session->measure},
        {"plan", "FILE", "Pin nodes to the backends that an edited plan gives them",
         .text = &session->plan},
        {"seed", "N", "For the random ops that the model does not seed (default: 0)",
         .text = &session->seed},
    };
    parser_add(parser, options, TN_COUNT(options));
    session_add_backend_options(session, parser);
    session_add_timeout_option(session, parser);
    session_add_model_options(session, parser);
}

static void print_log(void* user, tn_log_level level, const char* text) {
    (void)user;
    if (level == TN_LOG_NOTICE || getenv("TENON_VERBOSE")) notice("%s", text);
}

tn_status session_start(cli_session* session, tn_message* why) {
    const uint64_t timeout_ms = (uint64_t)session->isolate_timeout * 1000;
    const tn_runtime_options options = {
        .struct_size = sizeof options,
        .flags = (session->isolate ? TN_RUNTIME_ISOLATE : 0) |
                 (session->no_cache ? TN_RUNTIME_NO_USER_CACHE : 0),
        .plugin_paths = session->plugins.items,
        .plugin_path_count = session->plugins.count,
        .log = print_log,
        .memory_budget = session->memory_budget,
        .isolation_timeout_ms = timeout_ms < UINT32_MAX ? (uint32_t)timeout_ms : UINT32_MAX,
    };
    return tn_runtime_create(&options, &session->runtime, why);
}

static tn_status check_named_plugins(const cli_session* session, tn_message* why) {
    const tn_plugin_info* plugin;
    for (uint32_t index = 0; (plugin = tn_runtime_plugin(session->runtime, index)); index++) {
        for (uint32_t i = 0; i < session->plugins.count && plugin->rejection; i++) {
            if (strcmp(plugin->path, session->plugins.items[i]) != 0) continue;
            return tn_fail(why, TN_INVALID, "%s", plugin->rejection);
        }
    }
    return TN_OK;
}

tn_status session_load(cli_session* session, const char* model, tn_message* why) {
    TN_TRY(session_start(session, why));
    TN_TRY(check_named_plugins(session, why));
    if (strcmp(model, "demo") != 0) {
        session->model_path = model;
        TN_TRY((session->inspects ? tn_model_inspect : tn_model_load)(
            session->runtime, model, session->signature, &session->model, why));
    } else if (session->signature) {
        return tn_fail(why, TN_NOT_FOUND, "the demo has no signatures. Leave out --signature.");
    } else {
        TN_TRY(tn_model_create(session->runtime, log_mel_source(), &session->model, why));
    }
    session->info = tn_model_describe(session->model);
    for (uint32_t i = 0; i < session->info->file_count; i++) {
        TN_TRY(claim_input(session->info->files[i], why));
    }
    return TN_OK;
}

/// The caller gives them to `release_carries`.
static tn_carry** split_carries(const text_list* arguments) {
    tn_carry** carries = allocate(arguments->count, sizeof *carries);
    for (uint32_t i = 0; i < arguments->count; i++) {
        const char* argument = arguments->items[i];
        const int length = (int)strcspn(argument, "=");
        carries[i] = allocate(1, sizeof(tn_carry));
        *carries[i] = (tn_carry){sizeof(tn_carry), format_text("%.*s", length, argument),
                                 argument + length + 1};
    }
    return carries;
}

static void release_carries(tn_carry** carries, uint32_t count) {
    for (uint32_t i = 0; i < count; i++) {
        free((void*)carries[i]->output);
        free(carries[i]);
    }
    free((void*)carries);
}

static tn_status compile(cli_session* session, const plan_pins* pins, tn_message* why) {
    file_contents tuning = {0};
    if (session->tuning) TN_TRY(tuning_file_read(session->tuning, &tuning, why));
    tn_carry** carries = split_carries(&session->carries);
    const uint32_t caching = session->compiles_afresh ? 0 : TN_COMPILE_USER_CACHE;
    const tn_compile_options options = {
        .struct_size = sizeof options,
        .flags = (session->strict ? TN_COMPILE_STRICT : 0) |
                 (session->measure ? TN_COMPILE_MEASURE : 0) | caching,
        .allow = session_allowances(session),
        .thread_count = session->threads,
        .backends = session->backends,
        .device = session->device,
        .options = session->backend_options.items,
        .option_count = session->backend_options.count,
        .cache_directory = session->cache,
        .tuning_data = tuning.data,
        .tuning_size = tuning.size,
        .tuning_level = session->tuning_level,
        .on_tuning = session->on_tuning,
        .tuning_user = session->tuning_user,
        .pin_count = pins->count,
        .pins = pins->pointers,
        .carries = (const tn_carry* const*)carries,
        .carry_count = session->carries.count,
        .seed = session_seed(session),
    };
    const tn_status status = tn_compile(session->model, &options, &session->compiled, why);
    release_carries(carries, options.carry_count);
    free(tuning.data);
    return status;
}

tn_status session_compile(cli_session* session, tn_message* why) {
    plan_pins pins = {0};
    tn_status status = session->plan ? plan_pins_read(session->plan, &pins, why) : TN_OK;
    if (status == TN_OK) status = compile(session, &pins, why);
    plan_pins_release(&pins);
    TN_TRY(status);
    session->results = allocate(session->info->output_count, sizeof *session->results);
    for (uint32_t i = 0; i < session->info->output_count; i++) {
        const bool is_carried = tn_compiled_carried_input(session->compiled, i) >= 0;
        if (!is_carried) session->results[session->result_count++] = i;
    }
    return tn_context_create(session->compiled, &session->context, why);
}

tn_status session_open(cli_session* session, const char* model, tn_message* why) {
    TN_TRY(session_load(session, model, why));
    return session_compile(session, why);
}

void session_close(cli_session* session) {
    free(session->results);
    if (session->context) tn_context_release(session->context);
    if (session->compiled) tn_compiled_release(session->compiled);
    if (session->model) tn_model_release(session->model);
    if (session->runtime) tn_runtime_release(session->runtime);
}
