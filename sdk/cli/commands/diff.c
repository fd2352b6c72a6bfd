/// `tenon diff`: the first node that departs from the reference backend.
#include "base/json.h"
#include "base/report.h"
#include "commands.h"
#include "diff/search.h"
#include "files/claims.h"
#include "files/writing.h"
#include "inputs.h"
#include "plan/document.h"

static void print_nodes(const char* label, const json_t* nodes) {
    for (size_t i = 0; i < json_array_size(nodes); i++) {
        const json_t* node = json_array_get(nodes, i);
        print_line(stdout, "  %-8s\"%s\" (%s, %s)", i ? "" : label, member_text(node, "name"),
                   member_text(node, "op"), member_text(node, "output"));
    }
}

static void print_departure(const diff_search* search) {
    const json_t* departure = search->departure;
    const json_t* nodes = json_object_get(departure, "nodes");
    const size_t group_size = json_array_size(json_object_get(departure, "step_nodes"));
    print_line(stdout, "%s departs from %s at step %lld: %s", member_text(departure, "backend"),
               search->reference, (long long)json_integer_value(json_object_get(departure, "step")),
               member_text(departure, "diagnosis"));
    print_nodes("node:", nodes);
    const json_t* stage = json_object_get(departure, "stage");
    if (stage) {
        print_line(stdout, "  %-8s%lld, turn %lld", "stage:", (long long)json_integer_value(stage),
                   (long long)json_integer_value(json_object_get(departure, "turn")));
    }
    const json_t* among = json_object_get(departure, "among");
    if (among) {
        print_line(stdout, "  %-8ssteps %lld to %lld%s",
                   "among:", (long long)json_integer_value(json_object_get(among, "first_step")),
                   (long long)json_integer_value(json_object_get(among, "last_step")),
                   json_is_true(json_object_get(among, "reproduced"))
                       ? "; each is right alone"
                       : "; each is right alone, and so is a copy of them all");
    } else if (group_size > 1) {
        print_line(stdout, "  %-8s%zu nodes; %s", "group:", group_size,
                   json_array_size(nodes) == 1 ? "this one departs on its own too"
                                               : "none of them departs on its own");
    }
    print_field("kernel:", member_text(departure, "workload"));
    print_field("found:", member_text(departure, "message"));
    print_field("case:", search->path);
    puts("Replay it with `tenon conform PLUGIN.so|ID --case FILE`.");
}

static void print_result(const diff_search* search, bool json) {
    if (json) {
        print_json(json_pack("{s:s, s:s, s:i, s:i, s:I, s:i, s:O?}", "backend", search->tested,
                             "reference", search->reference, "compared", (int)search->compared,
                             "unverified", (int)search->unverified, "skipped_turns",
                             (json_int_t)search->skipped_turns, "whole_runs",
                             (int)search->whole_runs, "departure", search->departure));
    } else if (search->departure) {
        print_departure(search);
    } else {
        print_line(
            stdout,
            "No step departs from %s, alone or in the whole run: %u compared, %u of them on %s.",
            search->reference, search->compared, search->on_tested, search->tested);
    }
    fflush(stdout);
    if (search->skipped_turns) {
        notice("%llu turn(s) of long loops ran without being compared.",
               (unsigned long long)search->skipped_turns);
    }
    if (search->unverified) {
        notice("%u step(s) hold a node that %s cannot run. Its results were taken on trust.",
               search->unverified, search->reference);
    }
}

static tn_status diff(diff_search* search, bool json, tn_message* why) {
    TN_TRY(claim_output(search->path, &(file_kind){"a reproducer", "TNCASE"}, why));
    TN_TRY(diff_search_run(search, why));
    TN_TRY(files_commit(why));
    if (!search->departure && !search->on_tested) {
        return tn_fail(why, TN_UNSUPPORTED,
                       "%s computes no step of this model, so there is nothing to compare. "
                       "`tenon plan` shows why.",
                       search->tested);
    }
    print_result(search, json);
    if (!search->departure) return TN_OK;
    return tn_fail(why, TN_DEVICE_ERROR, "%s departs from %s.",
                   member_text(search->departure, "backend"), search->reference);
}

tn_status command_diff(cli_parser* parser, tn_message* why) {
    cli_session session = {0};
    cli_inputs inputs = {0};
    diff_search search = {.session = &session, .path = "reproducer.tncase"};
    bool json = false;
    const cli_option option = {"output", "FILE",
                               "Where the reproducer goes (default: reproducer.tncase)", 'o',
                               .text = &search.path};
    inputs_add_options(&inputs, parser);
    parser_add(parser, &option, 1);
    session_add_carry_option(&session, parser);
    session_add_options(&session, parser);
    parser_add_json(parser, &json);
    parser_run(parser, 1, 1);
    session_check_usage(&session, parser);
    inputs_check_usage(&inputs, parser);
    if (!session.backends) usage_error(parser, "diff needs --backend ID");

    tn_status status = session_open(&session, parser->operands[0], why);
    if (status == TN_OK) status = inputs_bind(&inputs, &session, MISSING_IS_RANDOM, why);
    search.inputs = inputs.tensors;
    if (status == TN_OK) status = diff(&search, json, why);
    json_decref(search.departure);
    session_close(&session);
    inputs_release(&inputs);
    return status;
}
