/// `tenon plan`: where each node runs, and why.
#include "base/json.h"
#include "commands.h"
#include "files/claims.h"
#include "files/writing.h"
#include "inputs.h"
#include "plan/page.h"
#include "plan/table.h"

static tn_status plan_model(cli_session* session, cli_inputs* inputs, const char* model,
                            json_t** out_document, tn_message* why) {
    TN_TRY(session_open(session, model, why));
    TN_TRY(inputs_bind(inputs, session, MISSING_IS_RANDOM, why));
    const tn_plan* plan = NULL;
    TN_TRY(tn_context_plan(session->context, &plan, why));
    *out_document = plan_document(plan, session->info);
    return TN_OK;
}

tn_status command_plan(cli_parser* parser, tn_message* why) {
    cli_session session = {0};
    cli_inputs inputs = {0};
    const char* from = NULL;
    const char* html = NULL;
    bool json = false;
    const cli_option options[] = {
        {"from", "FILE", "Show a saved plan, Tenon's or Core ML's, in place of MODEL",
         .text = &from},
        {"html", "FILE", "Write the plan as a web page", .text = &html},
    };
    parser_add(parser, options, TN_COUNT(options));
    inputs_add_options(&inputs, parser);
    session_add_carry_option(&session, parser);
    session_add_options(&session, parser);
    parser_add_json(parser, &json);
    parser_run(parser, 0, 1);
    session_check_usage(&session, parser);
    inputs_check_usage(&inputs, parser);
    if (!from == !parser->operand_count)
        usage_error(parser, "plan needs either MODEL or --from FILE");

    if (from && parser->given_count > 1U + json + (html != NULL))
        usage_error(parser, "--from goes only with --json and --html, as nothing is planned");
    TN_TRY(claim_output(html, &(file_kind){"a web page"}, why));
    const char* source = from ? from : parser->operands[0];
    json_t* document = NULL;
    tn_status status = from ? plan_read(from, &document, why)
                            : plan_model(&session, &inputs, source, &document, why);
    if (status == TN_OK && html) status = plan_page_write(document, source, html, why);
    if (status == TN_OK) status = files_commit(why);
    if (status == TN_OK && json) print_json(json_incref(document));
    if (status == TN_OK && !json && !html) plan_table_print(document);
    json_decref(document);
    session_close(&session);
    inputs_release(&inputs);
    return status;
}
