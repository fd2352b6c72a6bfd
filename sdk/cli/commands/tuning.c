/// `tenon tuning show` and `tenon tuning merge`.
#include <limits.h>
#include <tenon/kit/tuning.h>
#include <unistd.h>

#include "base/json.h"
#include "base/report.h"
#include "commands.h"

static json_t* json_row(const tn_kit_tuning_row* row) {
    int32_t lws[3];
    if (!tn_kit_tuning_numbers(row, "lws", 0, INT32_MAX, 3, lws)) memset(lws, 0, sizeof lws);
    json_t* parameters = json_object();
    for (uint32_t i = 0; i < row->parameter_count; i++) {
        json_object_set_new(parameters, row->parameters[i].name,
                            json_text(row->parameters[i].value));
    }
    return json_pack("{s:o, s:[i,i,i], s:o, s:o, s:b, s:o}", "key", json_text(row->key), "lws",
                     lws[0], lws[1], lws[2], "plugin", json_text(row->plugin), "device",
                     json_text(row->device), "measured", row->measured, "parameters", parameters);
}

static void print_rows_as_json(const tn_kit_tuning* table) {
    json_t* entries = json_array();
    for (size_t i = 0; i < table->count; i++) {
        json_array_append_new(entries, json_row(table->rows[i]));
    }
    print_json(json_pack("{s:o}", "entries", entries));
}

static void print_heading(const tn_kit_tuning_row* row) {
    if (!strcmp(row->plugin, TN_KIT_TUNING_FOREIGN)) {
        puts("From CLTuner:");
        return;
    }
    print_untrusted(row->plugin, stdout);
    fputs(" on ", stdout);
    print_untrusted(row->device, stdout);
    puts(":");
}

static void print_rows(const tn_kit_tuning* table) {
    for (size_t i = 0; i < table->count; i++) {
        const tn_kit_tuning_row* row = table->rows[i];
        const tn_kit_tuning_row* above = i ? table->rows[i - 1] : NULL;
        if (!above || strcmp(above->plugin, row->plugin) != 0 ||
            strcmp(above->device, row->device) != 0) {
            print_heading(row);
        }
        fputs("  ", stdout);
        print_untrusted(row->key, stdout);
        for (uint32_t p = 0; p < row->parameter_count; p++) {
            printf("  %s=", row->parameters[p].name);
            print_untrusted(row->parameters[p].value, stdout);
        }
        puts(row->measured ? "" : "  (not measured)");
    }
    printf("%zu %s\n", table->count, table->count == 1 ? "entry" : "entries");
}

static tn_status show(const char* path, bool json, tn_message* why) {
    tn_kit_tuning table = {0};
    const tn_status status = tn_kit_tuning_read(&table, path, why);
    if (status == TN_OK && json) print_rows_as_json(&table);
    if (status == TN_OK && !json) print_rows(&table);
    tn_kit_tuning_release(&table);
    return status;
}

typedef struct merge_job {
    char** inputs;  ///< Ends with NULL.
    const char* output;
    tn_kit_tuning_format format;
    size_t written;
    size_t left_out;
} merge_job;

/// CLTuner's format would drop the plugin, the device and most parameters of Tenon's own rows.
static tn_status check_output_survives(const merge_job* job, tn_message* why) {
    tn_kit_tuning table = {0};
    tn_status status = tn_kit_tuning_read(&table, job->output, why);
    for (size_t i = 0; i < table.count && status == TN_OK; i++) {
        if (job->format != TN_KIT_TUNING_CLTUNER) break;
        if (!strcmp(table.rows[i]->plugin, TN_KIT_TUNING_FOREIGN)) continue;
        status = tn_fail(why, TN_INVALID,
                         "%s holds rows that CLTuner's format cannot keep. Write to another file.",
                         job->output);
    }
    tn_kit_tuning_release(&table);
    return status;
}

/// The files are read only now that it is this process's turn, as others may be adding to them.
static tn_status write_merged(void* user, tn_writer* writer, tn_message* why) {
    merge_job* job = user;
    tn_kit_tuning table = {0};
    const bool output_exists = access(job->output, F_OK) == 0;
    tn_status status = output_exists ? check_output_survives(job, why) : TN_OK;
    for (char** path = job->inputs; *path && status == TN_OK; path++) {
        status = tn_kit_tuning_read(&table, *path, why);
    }
    if (status == TN_OK && output_exists) status = tn_kit_tuning_read(&table, job->output, why);
    if (status == TN_OK) {
        status = tn_kit_tuning_write(&table, job->format, writer, &job->written, why);
    }
    job->left_out = table.count - job->written;
    tn_kit_tuning_release(&table);
    return status;
}

static tn_status merge(merge_job* job, bool json, tn_message* why) {
    const char* output = job->output;
    TN_TRY(tn_kit_tuning_replace(output, write_merged, job, why));
    if (job->left_out) {
        notice("left out %zu row%s: CLTuner's format holds one local size for each plain key.",
               job->left_out, job->left_out == 1 ? "" : "s");
    }
    if (json) {
        print_json(json_pack("{s:o, s:I, s:I}", "file", json_text(output), "written",
                             (json_int_t)job->written, "left_out", (json_int_t)job->left_out));
        return TN_OK;
    }
    printf("Wrote %zu %s to ", job->written, job->written == 1 ? "entry" : "entries");
    print_untrusted(output, stdout);
    puts(".");
    return TN_OK;
}

static tn_kit_tuning_format format_named(const cli_parser* parser, const char* name) {
    if (!name || !strcmp(name, "tenon")) return TN_KIT_TUNING_TENON;
    if (!strcmp(name, "cltuner")) return TN_KIT_TUNING_CLTUNER;
    usage_error(parser, "--format is tenon or cltuner, not \"%s\"", name);
}

tn_status command_tuning(cli_parser* parser, tn_message* why) {
    const char* output = NULL;
    const char* format = NULL;
    bool json = false;
    const cli_option options[] = {
        {"output", "FILE",
         "What merge creates or adds to; of rows with one key, the first file's wins", 'o',
         .text = &output},
        {"format", "NAME", "The format that merge writes: tenon (the default) or cltuner",
         .text = &format},
    };
    parser_add(parser, options, TN_COUNT(options));
    parser_add_json(parser, &json);
    parser_run(parser, 2, INT_MAX);

    const char* action = parser->operands[0];
    if (!strcmp(action, "show")) {
        if (parser->operand_count > 2) usage_error(parser, "show takes one file");
        if (output || format) usage_error(parser, "--output and --format belong to merge");
        return show(parser->operands[1], json, why);
    }
    if (strcmp(action, "merge") != 0) {
        usage_error(parser, "tuning does show or merge, not \"%s\"", action);
    }
    if (!output) usage_error(parser, "merge needs -o FILE");
    merge_job job = {parser->operands + 1, output, format_named(parser, format)};
    return merge(&job, json, why);
}
