#include "inputs.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <tenon/numerics/quantize.h>
#include <unistd.h>

#include "base/allocation.h"
#include "base/elements.h"
#include "base/report.h"
#include "carried_inputs.h"
#include "files/format.h"
#include "files/npz.h"
#include "input_file.h"
#include "token_mask.h"

/// An argument of `-i`.
typedef struct given_file {
    file_contents contents;
    tn_tensor* named;  ///< The input that the argument names, or NULL.
    npz_archive archive;
} given_file;

void inputs_add_options(cli_inputs* inputs, cli_parser* parser) {
    const cli_option options[] = {
        {"input", "[NAME=]FILE", "A .npy, .npz or ONNX .pb file, a picture or audio; repeatable",
         'i', .list = &inputs->files},
        {"shape", "NAME=1x3x8x8", "Fix an input's shape, or one symbol as batch=4; repeatable",
         .list = &inputs->shapes},
    };
    parser_add(parser, options, TN_COUNT(options));
    recipe_add_options(&inputs->preprocessing, parser);
}

static bool parse_dims(const char* text, tn_tensor* out_shape) {
    out_shape->rank = 0;
    while (isdigit((unsigned char)*text) && out_shape->rank < TN_MAX_RANK) {
        char* end = NULL;
        errno = 0;
        out_shape->dims[out_shape->rank++] = strtoll(text, &end, 10);
        if (errno || *end != 'x') return !errno && !*end;
        text = end + 1;
    }
    return false;
}

void inputs_check_usage(cli_inputs* inputs, const cli_parser* parser) {
    recipe_check_usage(&inputs->preprocessing, parser);
    for (uint32_t i = 0; i < inputs->shapes.count; i++) {
        const char* equals = strrchr(inputs->shapes.items[i], '=');
        tn_tensor shape;
        if (equals && parse_dims(equals + 1, &shape)) continue;
        usage_error(parser, "--shape needs a form like NAME=1x3x224x224 or SYMBOL=4, not \"%s\"",
                    inputs->shapes.items[i]);
    }
}

/// The input whose name and an equals sign start `argument`, the longest if several do; or NULL.
static tn_tensor* find_named(const cli_inputs* inputs, const char* argument) {
    tn_tensor* found = NULL;
    for (uint32_t i = 0; i < inputs->count; i++) {
        const char* name = name_of(&inputs->tensors[i]);
        const size_t length = strlen(name);
        if (strncmp(argument, name, length) != 0 || argument[length] != '=') continue;
        if (!found || length > strlen(name_of(found))) found = &inputs->tensors[i];
    }
    return found;
}

static void append_name(tn_message* names, const char* name) {
    const size_t used = strlen(names->text);
    snprintf(names->text + used, sizeof names->text - used, "%s\"%s\"", used ? ", " : "", name);
}

/// Returns the text that it writes to `names`, which starts empty.
static const char* list_inputs(const cli_inputs* inputs, tn_message* names) {
    for (uint32_t i = 0; i < inputs->count; i++) append_name(names, name_of(&inputs->tensors[i]));
    return inputs->count ? names->text : "none";
}

static const char* list_arrays(const npz_archive* archive, tn_message* names) {
    for (size_t i = 0; i < archive->count; i++) append_name(names, archive->entries[i].name);
    return names->text;
}

static tn_status no_such_input(const cli_inputs* inputs, const char* argument, tn_message* why) {
    return tn_fail(why, TN_NOT_FOUND, "the model has no input \"%.*s\"; it has %s.",
                   (int)strcspn(argument, "="), argument, list_inputs(inputs, &(tn_message){""}));
}

static const tn_symbols* symbols_of(const cli_inputs* inputs, const tn_tensor* tensor) {
    return tn_symbols_at(inputs->sizes.model->input_symbols, (uint32_t)(tensor - inputs->tensors));
}

static tn_status no_such_input_or_symbol(const cli_inputs* inputs, const char* argument,
                                         tn_message* why) {
    const tn_status status = no_such_input(inputs, argument, why);
    tn_message names = {""};
    for (size_t i = 0; i < inputs->sizes.count; i++)
        append_name(&names, inputs->sizes.items[i].name);
    if (inputs->sizes.count) tn_message_append(why, " Their symbols are %s.", names.text);
    return status;
}

static tn_status set_symbol(cli_inputs* inputs, const char* argument, tn_message* why) {
    const char* equals = strrchr(argument, '=');
    symbol_size* symbol = symbol_sizes_find(&inputs->sizes, argument, (size_t)(equals - argument));
    if (!symbol) return no_such_input_or_symbol(inputs, argument, why);
    tn_tensor shape = {0};
    if (!parse_dims(equals + 1, &shape) || shape.rank != 1) {
        return tn_fail(why, TN_INVALID, "\"%s\" is one size, so --shape %s does not fit it.",
                       symbol->name, argument);
    }
    symbol->size = shape.dims[0];
    return TN_OK;
}

static tn_status apply_shape(cli_inputs* inputs, const char* argument, tn_message* why) {
    tn_tensor* tensor = find_named(inputs, argument);
    if (!tensor) return set_symbol(inputs, argument, why);
    tn_tensor shape = {0};
    if (!parse_dims(argument + strlen(name_of(tensor)) + 1, &shape) ||
        !shape_fits(tensor, shape.rank, shape.dims)) {
        tn_message text;
        return tn_fail(why, TN_INVALID, "input \"%s\" needs %s; --shape %s does not fit that.",
                       name_of(tensor),
                       tn_symbols_describe(symbols_of(inputs, tensor), tensor, &text), argument);
    }
    memcpy(tensor->dims, shape.dims, sizeof shape.dims);
    return TN_OK;
}

static tn_status check_unset(const tn_tensor* tensor, tn_message* why) {
    if (!tensor->data) return TN_OK;
    return tn_fail(why, TN_INVALID, "input \"%s\" is given twice.", name_of(tensor));
}

static tn_status next_input(const cli_inputs* inputs, const char* given, tn_tensor** out_tensor,
                            tn_message* why) {
    for (uint32_t i = 0; i < inputs->count; i++) {
        *out_tensor = &inputs->tensors[i];
        if (!inputs->tensors[i].data && !inputs->is_skipped[i]) return TN_OK;
    }
    tn_fail(why, TN_INVALID, "the model has %u input%s, so %s is one too many.", inputs->count,
            inputs->count == 1 ? "" : "s", given);
    return TN_INVALID;
}

/// Without a `tensor`, the array takes the next input that has no value.
static tn_status take_array(const cli_inputs* inputs, const npz_archive* archive,
                            const npz_entry* entry, tn_tensor* tensor, tn_message* why) {
    char* label = format_text("%s[%s]", archive->file->path, entry->name);
    stored_array array = {0};
    tn_status status = tensor ? check_unset(tensor, why) : next_input(inputs, label, &tensor, why);
    if (status == TN_OK) status = npz_read(archive, entry, label, &array, why);
    if (status == TN_OK)
        status = array_to_input(&array, label, symbols_of(inputs, tensor), tensor, why);
    free(array.data);
    free(label);
    return status;
}

/// The array that numpy.savez was given as its unnamed argument number `index`, or NULL.
static const npz_entry* unnamed_array(const cli_inputs* inputs, const npz_archive* archive,
                                      size_t index) {
    char name[32];
    snprintf(name, sizeof name, "arr_%zu", index);
    for (uint32_t i = 0; i < inputs->count; i++) {
        if (strcmp(name_of(&inputs->tensors[i]), name) == 0) return NULL;
    }
    return npz_find(archive, name);
}

static tn_status take_named_arrays(const cli_inputs* inputs, const npz_archive* archive,
                                   tn_message* why) {
    size_t used = 0;
    while (unnamed_array(inputs, archive, used)) used++;
    for (uint32_t i = 0; i < inputs->count; i++) {
        const npz_entry* entry = npz_find(archive, name_of(&inputs->tensors[i]));
        if (entry) TN_TRY(take_array(inputs, archive, entry, &inputs->tensors[i], why));
        used += entry != NULL;
    }
    if (used >= archive->count) return TN_OK;
    const char* arrays = list_arrays(archive, &(tn_message){""});
    const char* wanted = list_inputs(inputs, &(tn_message){""});
    if (used == 0) {
        return tn_fail(why, TN_NOT_FOUND,
                       "%s holds %s, and the model's inputs are %s. Save the arrays under those "
                       "names, or give a file of one array as -i NAME=FILE.",
                       archive->file->path, arrays, wanted);
    }
    notice("%s holds %s; those that name no input (%s) are not used.", archive->file->path, arrays,
           wanted);
    return TN_OK;
}

static tn_status take_chosen_array(const cli_inputs* inputs, const given_file* given,
                                   tn_message* why) {
    const npz_archive* archive = &given->archive;
    if (archive->count == 1)
        return take_array(inputs, archive, archive->entries, given->named, why);
    const npz_entry* entry = npz_find(archive, name_of(given->named));
    if (entry) return take_array(inputs, archive, entry, given->named, why);
    return tn_fail(why, TN_NOT_FOUND, "%s has no array \"%s\"; it holds %s.", given->contents.path,
                   name_of(given->named), list_arrays(archive, &(tn_message){""}));
}

static tn_status take_file(const cli_inputs* inputs, const cli_session* session, given_file* given,
                           tn_tensor* tensor, tn_message* why) {
    const input_request request = {session, (uint32_t)(tensor - inputs->tensors),
                                   &inputs->preprocessing, !inputs->outputs_are_kept,
                                   &inputs->sizes};
    TN_TRY(check_unset(tensor, why));
    const tn_status status = file_to_input(&given->contents, &request, tensor, why);
    free(given->contents.data);
    given->contents.data = NULL;
    return status;
}

/// Reads the file, just once as it may be a pipe, and sets the inputs that are named for it.
static tn_status take_by_name(const cli_inputs* inputs, const cli_session* session,
                              const char* argument, given_file* given, tn_message* why) {
    given->named = find_named(inputs, argument);
    if (!given->named && strchr(argument, '=') && access(argument, F_OK) != 0) {
        return no_such_input(inputs, argument, why);
    }
    const char* path = given->named ? argument + strlen(name_of(given->named)) + 1 : argument;
    TN_TRY(file_read(path, &given->contents, why));
    if (format_of(&given->contents) != FORMAT_ZIP) {
        return given->named ? take_file(inputs, session, given, given->named, why) : TN_OK;
    }
    TN_TRY(npz_open(&given->contents, &given->archive, why));
    return given->named ? take_chosen_array(inputs, given, why)
                        : take_named_arrays(inputs, &given->archive, why);
}

static tn_status take_in_order(const cli_inputs* inputs, const cli_session* session,
                               given_file* given, tn_message* why) {
    if (given->named) return TN_OK;
    const npz_entry* entry = NULL;
    for (size_t i = 0; (entry = unnamed_array(inputs, &given->archive, i)); i++) {
        TN_TRY(take_array(inputs, &given->archive, entry, NULL, why));
    }
    if (given->archive.count) return TN_OK;
    tn_tensor* tensor = NULL;
    TN_TRY(next_input(inputs, given->contents.path, &tensor, why));
    return take_file(inputs, session, given, tensor, why);
}

/// Files without names pass over the carried inputs, unless there are too many for that.
static void skip_carried(const cli_inputs* inputs, const cli_session* session,
                         const given_file* files) {
    int64_t surplus = 0;
    for (uint32_t i = 0; i < inputs->files.count; i++) {
        if (files[i].named) continue;
        surplus += !files[i].archive.count;
        for (size_t at = 0; unnamed_array(inputs, &files[i].archive, at); at++) surplus++;
    }
    for (uint32_t i = 0; i < inputs->count; i++) {
        inputs->is_skipped[i] = carried_output(session, i) >= 0;
        surplus -= !inputs->is_skipped[i] && !inputs->tensors[i].data;
    }
    if (surplus > 0) memset(inputs->is_skipped, 0, inputs->count * sizeof(bool));
}

/// Names go first, so that the rest can take the remaining inputs in order.
static tn_status read_files(const cli_inputs* inputs, const cli_session* session, tn_message* why) {
    const uint32_t count = inputs->files.count;
    given_file* files = allocate(count, sizeof *files);
    tn_status status = TN_OK;
    for (uint32_t i = 0; i < count && status == TN_OK; i++) {
        status = take_by_name(inputs, session, inputs->files.items[i], &files[i], why);
    }
    if (status == TN_OK) skip_carried(inputs, session, files);
    for (uint32_t i = 0; i < count && status == TN_OK; i++) {
        status = take_in_order(inputs, session, &files[i], why);
    }
    for (uint32_t i = 0; i < count; i++) {
        npz_close(&files[i].archive);
        free(files[i].contents.data);
    }
    free(files);
    return status;
}

/// Gives the inputs that have no file the sizes of their symbols: from `--shape SYMBOL=N`, or else
/// from the first file that has one, or else from the first input's `--shape` that does.
static void share_sizes(cli_inputs* inputs) {
    symbol_sizes* sizes = &inputs->sizes;
    tn_tensor* tensors = inputs->tensors;
    for (uint32_t i = 0; i < inputs->count; i++) {
        if (tensors[i].data) symbol_sizes_compare(sizes, i, &tensors[i]);
    }
    for (uint32_t i = 0; i < inputs->count; i++) {
        if (tensors[i].data) symbol_sizes_learn(sizes, i, &tensors[i]);
    }
    for (uint32_t i = 0; i < inputs->count; i++) symbol_sizes_learn(sizes, i, &tensors[i]);
    for (uint32_t i = 0; i < inputs->count; i++) symbol_sizes_apply(sizes, i, &tensors[i]);
}

static void assume_sizes(const tn_symbols* symbols, bool is_quiet, tn_tensor* tensor) {
    tn_message open;
    tn_symbols_describe(symbols, tensor, &open);
    bool symbolic = false;
    for (uint32_t axis = 0; axis < tensor->rank; axis++) {
        symbolic |= tensor->dims[axis] < 0;
        if (tensor->dims[axis] < 0) tensor->dims[axis] = 1;
    }
    if (!symbolic || is_quiet) return;
    tn_tensor_text text;
    notice("input \"%s\", %s, is taken as %s. Choose its symbolic sizes with --shape.",
           name_of(tensor), open.text, tn_tensor_describe(tensor, &text));
}

static tn_status allocate_within(tn_tensor* tensor, size_t budget, tn_message* why) {
    if (budget && tensor_extent(tensor) > (double)budget) {
        tn_tensor_text text;
        return tn_fail(why, TN_NO_MEMORY, "input \"%s\" is %s; the memory budget is %zu bytes.",
                       name_of(tensor), tn_tensor_describe(tensor, &text), budget);
    }
    return tensor_allocate(tensor, why);
}

static void fill_with(tn_tensor* tensor, double value) {
    const int64_t count = tn_tensor_count(tensor);
    for (int64_t i = 0; i < count; i++) element_set_real(tensor, i, value);
}

/// Wide integers are likely to be indices or masks, for which only 0 and 1 are sure to be valid.
static void fill_with_noise(tn_tensor* tensor, unsigned short seed[static 3]) {
    tn_range range = {tn_dtype_is_float(tensor->dtype) ? -1 : 0, 1};
    if (tn_dtype_size(tensor->dtype) == 1 || tn_is_quantized(tensor)) {
        range = tn_dtype_range(tensor->dtype);
    }
    const double width = (double)range.max - (double)range.min;
    const int64_t count = tn_tensor_count(tensor);
    for (int64_t i = 0; i < count; i++) {
        element_set_raw(tensor, i, (double)range.min + erand48(seed) * width);
    }
}

/// Makes input `index`, for which no file is given.
static tn_status make_input(const cli_inputs* inputs, const cli_session* session, uint32_t index,
                            missing_input missing, unsigned short seed[static 3], tn_message* why) {
    tn_tensor* tensor = &inputs->tensors[index];
    const tn_symbols* symbols = symbols_of(inputs, tensor);
    const bool is_carried = carried_output(session, index) >= 0;
    if (!is_carried && missing == MISSING_IS_ERROR) {
        tn_message text;
        return tn_fail(why, TN_INVALID, "input \"%s\" (%s) is missing. Give it with -i FILE.",
                       name_of(tensor),
                       tn_symbols_describe(symbols, session->info->inputs[index], &text));
    }
    TN_TRY(carried_choose_sizes(session, index, tensor, why));
    const bool is_callers = inputs->is_made_by_caller && inputs->is_made_by_caller(tensor);
    if (is_token_mask(tensor)) fit_token_mask(session->info, inputs->tensors, index);
    assume_sizes(symbols, is_carried || is_callers, tensor);
    if (is_callers) return TN_OK;
    TN_TRY(allocate_within(tensor, session->memory_budget, why));
    if (is_carried) {
        fill_with(tensor, 0);
    } else if (is_token_mask(tensor)) {
        fill_with(tensor, 1);
    } else {
        fill_with_noise(tensor, seed);
    }
    return TN_OK;
}

static tn_status set_inputs(const cli_inputs* inputs, tn_context* context, tn_message* why) {
    for (uint32_t i = 0; i < inputs->count; i++) {
        if (inputs->tensors[i].data)
            TN_TRY(tn_context_set_input(context, i, &inputs->tensors[i], why));
    }
    return TN_OK;
}

tn_status inputs_bind(cli_inputs* inputs, const cli_session* session, missing_input missing,
                      tn_message* why) {
    inputs->count = session->info->input_count;
    inputs->sizes = symbol_sizes_of(session->info);
    inputs->is_skipped = allocate(inputs->count, sizeof *inputs->is_skipped);
    inputs->tensors = allocate(inputs->count, sizeof *inputs->tensors);
    for (uint32_t i = 0; i < inputs->count; i++) {
        inputs->tensors[i] = *session->info->inputs[i];
        inputs->tensors[i].data = NULL;
    }
    for (uint32_t i = 0; i < inputs->shapes.count; i++) {
        TN_TRY(apply_shape(inputs, inputs->shapes.items[i], why));
    }
    inputs->outputs_are_kept |= missing == MISSING_IS_ERROR;
    TN_TRY(read_files(inputs, session, why));
    share_sizes(inputs);
    unsigned short seed[3] = {1, 2, 3};
    // A mask comes last, because its length follows from the others'.
    for (int masks = 0; masks <= 1; masks++) {
        for (uint32_t i = 0; i < inputs->count; i++) {
            if (inputs->tensors[i].data || is_token_mask(&inputs->tensors[i]) != masks) continue;
            TN_TRY(make_input(inputs, session, i, missing, seed, why));
        }
    }
    return set_inputs(inputs, session->context, why);
}

tn_status inputs_restart(const cli_inputs* inputs, tn_context* context, tn_message* why) {
    tn_context_reset(context);
    return set_inputs(inputs, context, why);
}

void inputs_release(cli_inputs* inputs) {
    for (uint32_t i = 0; i < inputs->count; i++) tensor_release(&inputs->tensors[i]);
    free(inputs->tensors);
    free(inputs->is_skipped);
    free(inputs->sizes.items);
}
