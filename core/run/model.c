#include "run/model.h"

#include <tenon/limits.h>

#include "base/heap.h"
#include "base/sized.h"
#include "graph/serialised.h"
#include "registry/host.h"

static tn_model* new_model(tn_runtime* runtime) {
    tn_model* model = tn_heap_zeroed(runtime->heap, sizeof *model);
    if (!model) return NULL;
    tn_reference_add(&runtime->references);
    model->references = 1;
    model->runtime = runtime;
    model->code.region.heap = runtime->heap;
    model->host = tn_runtime_host_of(runtime);
    tn_file_set_init(&model->files, runtime->heap, &runtime->budget);
    return model;
}

static bool is_whole(const tn_source* source) {
    return source && source->struct_size >= TN_END_OF(tn_source, destroy);
}

static void destroy_source(tn_source* source) {
    if (is_whole(source) && source->destroy) source->destroy(source);
}

void tn_model_release(tn_model* model) {
    if (!model || !tn_reference_drop(&model->references)) return;
    tn_runtime* runtime = model->runtime;
    destroy_source(model->source);
    tn_region_release(&model->code.region);
    tn_module_release(model->reader);
    tn_file_set_release(&model->files);
    tn_heap_release(runtime->heap, model);
    tn_runtime_release(runtime);
}

static const tn_metadata* const* metadata_of(const tn_source* source) {
    static const tn_metadata* const none[] = {NULL};
    const bool has_field = source->struct_size >= TN_END_OF(tn_source, metadata);
    return has_field && source->metadata ? source->metadata : none;
}

static const tn_unsupported* const* unsupported_of(const tn_source* source) {
    static const tn_unsupported* const none[] = {NULL};
    const bool has_field = source->struct_size >= TN_END_OF(tn_source, unsupported);
    return has_field && source->unsupported ? source->unsupported : none;
}

static bool names_symbols(const tn_source* source) {
    return source->struct_size >= TN_END_OF(tn_source, output_symbols);
}

static tn_status check_symbols(const tn_symbols* const* list, uint32_t count, tn_message* why) {
    for (uint32_t i = 0; list && i < count; i++) {
        if (tn_symbols_at(list, i)->struct_size >= TN_END_OF(tn_symbols, names)) continue;
        return tn_fail(why, TN_INVALID, "a tn_symbols needs its struct_size");
    }
    return TN_OK;
}

static tn_status check_source(const tn_source* source, tn_message* why) {
    const bool has_routine =
        is_whole(source) && source->struct_size >= TN_END_OF(tn_source, routine) && source->routine;
    const bool is_described = is_whole(source) && *unsupported_of(source);
    if (!is_whole(source) || (!source->emit && !has_routine && !is_described)) {
        return tn_fail(why, TN_INVALID, "a tn_source needs its struct_size and emit");
    }
    if (source->ops && source->op_count > TN_MAX_NODES) {
        return tn_decline(why, "the model has %u nodes; the limit is %d", source->op_count,
                          TN_MAX_NODES);
    }
    for (uint32_t i = 0; i < source->input_count; i++) {
        const tn_tensor* input = source->inputs[i];
        TN_TRY(tn_check_tensor_request(input, why));
        if (input->rank > TN_MAX_RANK || (!tn_dtype_size(input->dtype) && !is_described)) {
            return tn_decline(why, "input %u has rank %u and type %s; the highest rank is %d", i,
                              input->rank, tn_dtype_name(input->dtype), TN_MAX_RANK);
        }
        const uint32_t axis = (uint32_t)input->channel_axis;
        if (input->channel_scales && (axis >= input->rank || input->dims[axis] < 0)) {
            return tn_fail(why, TN_INVALID,
                           "input %u is quantized along an axis without a fixed size", i);
        }
    }
    if (!names_symbols(source)) return TN_OK;
    TN_TRY(check_symbols(source->input_symbols, source->input_count, why));
    return check_symbols(source->output_symbols, source->output_count, why);
}

/// Hands out the model if all went well, and releases it otherwise.
static tn_status finish(tn_model* model, tn_status status, tn_model** out_model, tn_message* why) {
    if (status == TN_OK) status = check_source(model->source, why);
    if (status == TN_OK) status = tn_assemble(model->source, &model->code, why);
    if (status == TN_OK) status = tn_file_set_seal(&model->files, &model->info.fingerprint, why);
    if (status != TN_OK) {
        tn_budget_explain(&model->runtime->budget, status, why);
        tn_model_release(model);
        return status;
    }
    const tn_source* source = model->source;
    tn_model_info* info = &model->info;
    info->struct_size = sizeof *info;
    info->input_count = source->input_count;
    info->output_count = source->output_count;
    info->op_count = source->ops ? source->op_count : 0;
    info->inputs = source->inputs;
    info->outputs = source->outputs;
    info->ops = source->ops;
    info->metadata = metadata_of(source);
    if (names_symbols(source)) {
        info->input_symbols = source->input_symbols;
        info->output_symbols = source->output_symbols;
    }
    info->has_stages = model->code.routine != NULL;
    info->unsupported = unsupported_of(source);
    info->format = model->reader ? model->reader->plugin.id : "graph";
    info->files = (const char* const*)model->files.paths.items;
    info->file_count = model->files.paths.count;
    *out_model = model;
    return TN_OK;
}

/// Makes `module` the model's reader if it recognises the file.
static tn_status offer(tn_model* model, tn_module* module, const tn_model_file* file,
                       tn_message* why) {
    tn_file_view* whole = module->reader.reads_on_demand
                              ? NULL
                              : tn_file_set_find(&model->files, file->data, file->size);
    if (whole) TN_TRY(tn_file_view_keep(whole, file->data, file->size, why));
    if (module->reader.recognises(file)) {
        tn_reference_add(&module->references);
        model->reader = module;
    } else if (whole) {
        tn_file_view_drop(whole);
    }
    return TN_OK;
}

static tn_status choose_reader(tn_model* model, const tn_model_file* file, tn_message* why) {
    tn_modules modules;
    TN_TRY(tn_registry_snapshot(model->runtime, &modules, why));
    tn_message readers = {""};
    tn_status status = TN_OK;
    for (uint32_t i = 0; i < modules.count && status == TN_OK && !model->reader; i++) {
        tn_module* module = modules.items[i];
        if (!module->reader.open) continue;
        status = offer(model, module, file, why);
        tn_message_append(&readers, "%s%s", readers.text[0] ? ", " : "", module->plugin.id);
    }
    tn_modules_release(&modules);
    if (status != TN_OK || model->reader) return status;
    tn_fail(why, TN_INVALID, "not a model in a known format (readers loaded: %s)",
            readers.text[0] ? readers.text : "none");
    return TN_INVALID;
}

static tn_status parse(tn_model* model, const tn_model_file* file, tn_message* why) {
    model->info.file_bytes = file->size;
    if (file->size == 0) return tn_fail(why, TN_INVALID, "the file is empty");
    TN_TRY(tn_check_file_size("the model", file->size, why));
    tn_source* source = NULL;
    if (tn_is_serialised_graph(file->data, file->size)) {
        TN_TRY(tn_open_serialised_graph(model->runtime->heap, file, &source, why));
    } else {
        TN_TRY(choose_reader(model, file, why));
        TN_TRY(model->reader->reader.open(&model->host.host, file, &source, why));
    }
    model->source = source;
    return TN_OK;
}

/// Messages start with the path, once.
static tn_status open_file(tn_model* model, const tn_model_file* file, tn_message* why) {
    tn_message cause = {"its reader gives no reason"};
    const tn_status status = parse(model, file, &cause);
    if (status == TN_OK) return TN_OK;
    if (!file->path || strstr(cause.text, file->path))
        return tn_fail(why, status, "%s", cause.text);
    return tn_fail(why, status, "%s: %s", file->path, cause.text);
}

static tn_status load(tn_runtime* runtime, const char* path, const char* signature,
                      bool is_inspected, tn_model** out_model, tn_message* why) {
    *out_model = NULL;
    tn_model* model = new_model(runtime);
    if (!model) return tn_no_memory(why);
    tn_model_file file = {sizeof file, NULL, 0, path, signature, &model->files.base, is_inspected};
    tn_status status = file.files->open(file.files, path, &file.data, &file.size, why);
    if (status == TN_OK) status = open_file(model, &file, why);
    return finish(model, status, out_model, why);
}

tn_status tn_model_load(tn_runtime* runtime, const char* path, const char* signature,
                        tn_model** out_model, tn_message* why) {
    return load(runtime, path, signature, false, out_model, why);
}

tn_status tn_model_inspect(tn_runtime* runtime, const char* path, const char* signature,
                           tn_model** out_model, tn_message* why) {
    return load(runtime, path, signature, true, out_model, why);
}

tn_status tn_model_load_memory(tn_runtime* runtime, const void* data, size_t size,
                               const char* signature, tn_model** out_model, tn_message* why) {
    *out_model = NULL;
    tn_model* model = new_model(runtime);
    if (!model) return tn_no_memory(why);
    const tn_model_file file = {sizeof file, data, size, NULL, signature, &model->files.base};
    return finish(model, open_file(model, &file, why), out_model, why);
}

tn_status tn_model_create(tn_runtime* runtime, tn_source* source, tn_model** out_model,
                          tn_message* why) {
    *out_model = NULL;
    tn_model* model = new_model(runtime);
    if (!model) {
        destroy_source(source);
        return tn_no_memory(why);
    }
    model->source = source;
    return finish(model, TN_OK, out_model, why);
}

const tn_model_info* tn_model_describe(const tn_model* model) {
    return &model->info;
}
