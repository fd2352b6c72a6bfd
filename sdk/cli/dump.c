#include "dump.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/allocation.h"
#include "base/report.h"
#include "files/npy.h"

void dump_add_option(cli_dump* dump, cli_parser* parser) {
    const cli_option option = {"dump", "DIR", "Write each step's results as .npy files",
                               .text = &dump->directory};
    parser_add(parser, &option, 1);
}

static void write_tensor(void* user, uint32_t step, const tn_tensor* tensor) {
    cli_dump* dump = user;
    // A model's names may hold anything, slashes and dots included.
    char name[80];
    snprintf(name, sizeof name, "%s", name_of(tensor));
    for (char* c = name; *c; c++) *c = isalnum((unsigned char)*c) ? *c : '_';
    char* path = format_text("%s/%04u_%u_%s.npy", dump->directory, step, tensor->id, name);
    if (dump->status == TN_OK) dump->status = npy_write(path, tensor, &dump->why);
    free(path);
}

static void print_report(void* user, const tn_debug_report* report) {
    (void)user;
    tn_tensor_text shape;
    notice("debug \"%s\": %s, min %g, max %g", report->name,
           tn_tensor_describe(report->tensor, &shape), report->min, report->max);
}

tn_status dump_run(cli_dump* dump, tn_context* context, tn_message* why) {
    if (dump->directory) TN_TRY(directory_create(dump->directory, why));
    const tn_observer observer = {sizeof observer, dump, .debug = print_report,
                                  .tensor = dump->directory ? write_tensor : NULL};
    TN_TRY(tn_context_observe(context, &observer, why));
    TN_TRY(tn_context_run(context, why));
    if (dump->status != TN_OK) *why = dump->why;
    return dump->status;
}
