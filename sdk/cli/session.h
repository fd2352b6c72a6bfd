/// What every command that runs a model shares: the options, and the objects that they lead to.
#ifndef TENON_CLI_SESSION_H
#define TENON_CLI_SESSION_H

#include <tenon/tenon.h>

#include "arguments.h"

/// Start from zero. `session_close` releases whatever exists, after a failure too.
typedef struct cli_session {
    text_list plugins;
    bool isolate;
    uint32_t isolate_timeout;  ///< In seconds; 0 for the default.
    const char* signature;
    bool inspects;  ///< A model that cannot run is loaded too.
    size_t memory_budget;
    const char* backends;
    const char* device;
    bool strict;
    uint32_t threads;
    bool fast_math;
    bool fp16;
    bool bf16;
    bool measure;
    const char* plan;
    const char* seed;
    const char* tuning;
    const char* cache;
    bool no_cache;
    bool compiles_afresh;  ///< Without `cache`, no artifact is kept or looked up.
    text_list backend_options;
    text_list carries;
    tn_tuning_level tuning_level;  ///< This and the next two are as in `tn_compile_options`.
    tn_tuning_answer (*on_tuning)(void* user, const tn_tuning_progress* progress);
    void* tuning_user;

    const char* model_path;  ///< NULL for the demo.
    tn_runtime* runtime;
    tn_model* model;
    const tn_model_info* info;
    tn_compiled* compiled;
    tn_context* context;
    uint32_t* results;  ///< The indices of the outputs that are not carried.
    uint32_t result_count;
} cli_session;

/// `--plugin`, then `session_start`, which makes the runtime. A plugin that is rejected is no
/// failure yet.
void session_add_plugin_option(cli_session* session, cli_parser* parser);
void session_add_timeout_option(cli_session* session, cli_parser* parser);
tn_status session_start(cli_session* session, tn_message* why);

/// Those, `--signature` and `--memory-budget`, then `session_load`, which starts and loads `model`:
/// a path, or "demo". It fails if a file named by `--plugin` was rejected.
void session_add_model_options(cli_session* session, cli_parser* parser);
tn_status session_load(cli_session* session, const char* model, tn_message* why);

/// The options that are passed on to a backend, and the TN_ALLOW_ bits among them.
void session_add_backend_options(cli_session* session, cli_parser* parser);
uint32_t session_allowances(const cli_session* session);
/// Checks their form, after `parser_run`. Ends the process on wrong usage.
void session_check_usage(const cli_session* session, const cli_parser* parser);

/// The first id in `--backend`, which was given. The caller frees it.
char* session_first_backend(const cli_session* session);

/// `--carry`, which `session_open` applies.
void session_add_carry_option(cli_session* session, cli_parser* parser);

/// All the options but that, then `session_open`, which loads, compiles and makes a context.
void session_add_options(cli_session* session, cli_parser* parser);
/// The value of `--seed`, which `session_check_usage` has checked; 0 if it is absent.
uint64_t session_seed(const cli_session* session);
tn_status session_open(cli_session* session, const char* model, tn_message* why);
/// What `session_open` does after `session_load`.
tn_status session_compile(cli_session* session, tn_message* why);

void session_close(cli_session* session);

#endif
