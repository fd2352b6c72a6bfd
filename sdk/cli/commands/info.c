/// `tenon info`: what a model declares, without compiling it.

#include "base/json.h"
#include "base/report.h"
#include "commands.h"
#include "session.h"

static void count_op(json_t* counts, const char* op) {
    json_t* name = json_text(op ? op : "");
    const char* key = json_string_value(name);
    const json_int_t count = json_integer_value(json_object_get(counts, key));
    json_object_set_new(counts, key, json_integer(count + 1));
    json_decref(name);
}

/// How often each op occurs, in order of first use. A model that is built in code may list none,
/// and then those of its plan are counted.
static tn_status count_ops(cli_session* session, json_t* counts, tn_message* why) {
    const tn_model_info* info = session->info;
    if (info->ops || info->file_bytes) {
        for (uint32_t i = 0; info->ops && i < info->op_count; i++) count_op(counts, info->ops[i]);
        return TN_OK;
    }
    const tn_compile_options options = {sizeof options, TN_COMPILE_NO_REWRITES};
    const tn_plan* plan = NULL;
    TN_TRY(tn_compile(session->model, &options, &session->compiled, why));
    TN_TRY(tn_context_create(session->compiled, &session->context, why));
    TN_TRY(tn_context_plan(session->context, &plan, why));
    for (uint32_t i = 0; i < plan->node_count; i++) count_op(counts, plan->nodes[i]->node->op_name);
    return TN_OK;
}

static json_t* describe_tensors(const tn_tensor* const* tensors, const tn_symbols* const* symbols,
                                uint32_t count) {
    json_t* list = json_array();
    for (uint32_t i = 0; i < count; i++) {
        json_t* names = json_array();
        for (uint32_t axis = 0; axis < tensors[i]->rank; axis++) {
            json_array_append_new(names, json_text(tn_symbols_at(symbols, i)->names[axis]));
        }
        json_t* tensor = json_tensor(tensors[i]);
        json_object_set_new(tensor, "symbols", names);
        json_array_append_new(list, tensor);
    }
    return list;
}

static json_t* describe_metadata(const tn_model_info* info) {
    json_t* list = json_array();
    for (const tn_metadata* const* at = info->metadata; *at; at++) {
        const tn_metadata* entry = *at;
        json_t* value = entry->text ? json_text(entry->text) : json_array();
        for (size_t i = 0; !entry->text && i < entry->number_count; i++) {
            json_array_append_new(value, json_measure(entry->numbers[i]));
        }
        json_t* input = entry->input == TN_ANY_INPUT ? json_null() : json_integer(entry->input);
        json_array_append_new(list, json_pack("{s:o, s:o, s:o}", "input", input, "key",
                                              json_text(entry->key), "value", value));
    }
    return list;
}

static json_t* describe_unsupported(const tn_model_info* info) {
    json_t* list = json_array();
    for (const tn_unsupported* const* at = info->unsupported; *at; at++) {
        json_array_append_new(list, json_pack("{s:o, s:o}", "op", json_text((*at)->op), "reason",
                                              json_text((*at)->reason)));
    }
    return list;
}

static bool is_unsupported(const json_t* unsupported, const char* op) {
    for (size_t i = 0; i < json_array_size(unsupported); i++) {
        const char* listed =
            json_string_value(json_object_get(json_array_get(unsupported, i), "op"));
        if (listed && strcmp(listed, op) == 0) return true;
    }
    return false;
}

static void print_unsupported(const tn_model_info* info) {
    if (*info->unsupported) puts("Unsupported, so that the model cannot run:");
    for (const tn_unsupported* const* at = info->unsupported; *at; at++) {
        const char* op = (*at)->op;
        print_line(stdout, "  %s%s%s", op ? op : "", op ? ": " : "", (*at)->reason);
    }
}

static void print_metadata(const tn_model_info* info) {
    if (*info->metadata) puts("Metadata:");
    for (const tn_metadata* const* at = info->metadata; *at; at++) {
        const tn_metadata* entry = *at;
        fputs("  ", stdout);
        if (entry->input != TN_ANY_INPUT) printf("input %u ", entry->input);
        print_untrusted(entry->key, stdout);
        fputs(entry->text ? ": " : ":", stdout);
        if (entry->text) print_untrusted(entry->text, stdout);
        for (size_t i = 0; i < entry->number_count; i++) printf(" %g", entry->numbers[i]);
        putchar('\n');
    }
}

static void print_tensors(const char* title, const tn_tensor* const* tensors,
                          const tn_symbols* const* symbols, uint32_t count) {
    printf("%s:\n", title);
    for (uint32_t i = 0; i < count; i++) {
        const tn_tensor* tensor = tensors[i];
        printf("  %u ", i);
        print_tensor(tensor, tn_symbols_at(symbols, i));
        if (tensor->scale != 0) {
            printf(", scale %g, zero point %d", tensor->scale, tensor->zero_point);
        }
        putchar('\n');
    }
}

static void print_model(const tn_model_info* info, json_t* ops, const json_t* unsupported) {
    char size[32];
    print_line(stdout, "Format: %s", info->format);
    printf("Size: %s\n", describe_bytes(info->file_bytes, size));
    print_tensors("Inputs", info->inputs, info->input_symbols, info->input_count);
    print_tensors("Outputs", info->outputs, info->output_symbols, info->output_count);
    print_metadata(info);
    puts("Ops:");
    for (void* op = json_object_iter(ops); op; op = json_object_iter_next(ops, op)) {
        printf("  %5lld  ", (long long)json_integer_value(json_object_iter_value(op)));
        print_untrusted(json_object_iter_key(op), stdout);
        puts(is_unsupported(unsupported, json_object_iter_key(op)) ? "  (unsupported)" : "");
    }
    print_unsupported(info);
}

tn_status command_info(cli_parser* parser, tn_message* why) {
    cli_session session = {.inspects = true};
    bool json = false;
    session_add_model_options(&session, parser);
    parser_add_json(parser, &json);
    parser_run(parser, 1, 1);

    json_t* ops = json_object();
    tn_status status = session_load(&session, parser->operands[0], why);
    if (status == TN_OK) status = count_ops(&session, ops, why);
    const tn_model_info* info = session.info;
    json_t* unsupported = status == TN_OK ? describe_unsupported(info) : NULL;
    if (status == TN_OK && json) {
        print_json(json_pack(
            "{s:o, s:I, s:o, s:o, s:o, s:O, s:O}", "format", json_text(info->format), "file_bytes",
            (json_int_t)info->file_bytes, "inputs",
            describe_tensors(info->inputs, info->input_symbols, info->input_count), "outputs",
            describe_tensors(info->outputs, info->output_symbols, info->output_count), "metadata",
            describe_metadata(info), "ops", ops, "unsupported", unsupported));
    } else if (status == TN_OK) {
        print_model(info, ops, unsupported);
    }
    json_decref(unsupported);
    json_decref(ops);
    session_close(&session);
    return status;
}
