#include "dump.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>

#include "base/allocation.h"
#include "base/report.h"
#include "files/npy.h"
#include "files/writing.h"
#include "interruption.h"

void dump_add_option(cli_dump* dump, cli_parser* parser) {
    const cli_option option = {"dump", "DIR", "Write each step's results as .npy files",
                               .text = &dump->directory};
    parser_add(parser, &option, 1);
}

tn_status dump_claim(const cli_dump* dump, tn_message* why) {
    if (!dump->directory) return TN_OK;
    TN_TRY(directory_create(dump->directory, why));
    DIR* listing = opendir(dump->directory);
    if (!listing) {
        return tn_fail(why, TN_IO_ERROR, "cannot write to %s: %s.", dump->directory,
                       strerror(errno));
    }
    tn_status status = TN_OK;
    for (const struct dirent* entry; status == TN_OK && (entry = readdir(listing));) {
        if (fnmatch("[0-9][0-9][0-9]+([0-9])_+([0-9])_*([[:alnum:]_]).npy", entry->d_name,
                    FNM_EXTMATCH) != 0)
            continue;
        char* path = format_text("%s/%s", dump->directory, entry->d_name);
        if (npy_is_from_tenon(path)) status = file_retire(path, why);
        free(path);
    }
    closedir(listing);
    return status;
}

static void write_tensor(void* user, uint32_t step, const tn_tensor* tensor) {
    cli_dump* dump = user;
    // A model's names may hold anything, slashes and dots included.
    char name[80];
    snprintf(name, sizeof name, "%s", name_of(tensor));
    for (char* c = name; *c; c++) *c = isalnum((unsigned char)*c) ? *c : '_';
    char turn[32] = "";
    if (dump->turn) snprintf(turn, sizeof turn, "_turn_%llu", (unsigned long long)dump->turn);
    char* path = format_text("%s/%04u_%u_%s%s.npy", dump->directory, step, tensor->id, name, turn);
    if (dump->status == TN_OK) dump->status = npy_write(path, tensor, &dump->why);
    free(path);
}

static void note_turn(void* user, const tn_stage_report* report) {
    ((cli_dump*)user)->turn = report->turn;
}

static void print_report(void* user, const tn_debug_report* report) {
    (void)user;
    tn_tensor_text shape;
    notice("debug \"%s\": %s, min %g, max %g", report->name,
           tn_tensor_describe(report->tensor, &shape), report->min, report->max);
}

static uint32_t count_dropped_backends(const tn_context* context) {
    uint32_t count = 0;
    const tn_fallback* fallback;
    for (uint32_t i = 0; (fallback = tn_context_fallback(context, i)); i++) {
        count += fallback->kind == TN_FALLBACK_RUN_FAILED;
    }
    return count;
}

tn_status dump_run(cli_dump* dump, const cli_inputs* inputs, tn_context* context, tn_message* why) {
    const tn_observer observer = {sizeof observer, dump, .debug = print_report,
                                  .tensor = dump->directory ? write_tensor : NULL,
                                  .stage = dump->directory ? note_turn : NULL};
    TN_TRY(tn_context_observe(context, &observer, why));
    for (;;) {
        const uint32_t dropped = count_dropped_backends(context);
        TN_TRY(tn_context_run(context, why));
        if (dump->status != TN_OK) return tn_fail(why, dump->status, "%s", dump->why.text);
        if (!dump->directory || count_dropped_backends(context) == dropped) return TN_OK;
        // A backend failed on the way, so the files are of two plans.
        files_start_over();
        TN_TRY(inputs_restart(inputs, context, why));
        interruption_renew();
    }
}
