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
#include "files/audio.h"
#include "files/npy.h"
#include "files/tensor_proto.h"

enum { DEFAULT_SAMPLE_RATE = 16000 };

void inputs_add_options(cli_inputs* inputs, cli_parser* parser) {
    const cli_option options[] = {
        {"input", "[NAME=]FILE", "A .npy or ONNX .pb tensor, a picture or audio; repeatable", 'i',
         .list = &inputs->files},
        {"shape", "NAME=1x3x8x8", "Fix an input's symbolic sizes; repeatable",
         .list = &inputs->shapes},
        {"mean", "M[,M,M]", "Subtract this from a picture's pixels, which run from 0 to 255",
         .text = &inputs->mean},
        {"std", "S[,S,S]", "Then divide them by this", .text = &inputs->std},
        {"sample-rate", "HZ", "Resample audio to this rate (default: 16000)",
         .count = &inputs->sample_rate},
    };
    parser_add(parser, options, TN_COUNT(options));
}

/// One number for all three channels, or one for each.
static bool parse_channels(const char* text, double out_values[static 3]) {
    for (int channel = 0; channel < 3; channel++) {
        char* end = NULL;
        out_values[channel] = strtod(text, &end);
        if (end == text || !isfinite(out_values[channel])) return false;
        if (channel == 0) out_values[1] = out_values[2] = out_values[0];
        if (*end != ',') return !*end && channel != 1;
        text = end + 1;
    }
    return false;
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
    pixel_scaling* scaling = &inputs->scaling;
    scaling->given = inputs->mean || inputs->std;
    if (!parse_channels(inputs->mean ? inputs->mean : "0", scaling->mean)) {
        usage_error(parser, "--mean needs one number or three, not \"%s\"", inputs->mean);
    }
    if (!parse_channels(inputs->std ? inputs->std : "1", scaling->std) || scaling->std[0] == 0 ||
        scaling->std[1] == 0 || scaling->std[2] == 0) {
        usage_error(parser, "--std needs one number or three, none 0, not \"%s\"", inputs->std);
    }
    for (uint32_t i = 0; i < inputs->shapes.count; i++) {
        const char* equals = strrchr(inputs->shapes.items[i], '=');
        tn_tensor shape;
        if (equals && parse_dims(equals + 1, &shape)) continue;
        usage_error(parser, "--shape needs a form like NAME=1x3x224x224, not \"%s\"",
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

static tn_status no_such_input(const cli_inputs* inputs, const char* argument, tn_message* why) {
    tn_message names = {""};
    for (uint32_t i = 0; i < inputs->count; i++) {
        const size_t used = strlen(names.text);
        snprintf(names.text + used, sizeof names.text - used, "%s\"%s\"", i ? ", " : "",
                 name_of(&inputs->tensors[i]));
    }
    return tn_fail(why, TN_NOT_FOUND, "the model has no input \"%.*s\"; it has %s.",
                   (int)strcspn(argument, "="), argument, inputs->count ? names.text : "none");
}

static tn_status apply_shape(cli_inputs* inputs, const char* argument, tn_message* why) {
    tn_tensor* tensor = find_named(inputs, argument);
    if (!tensor) return no_such_input(inputs, argument, why);
    tn_tensor shape = {0};
    if (!parse_dims(argument + strlen(name_of(tensor)) + 1, &shape) ||
        !shape_fits(tensor, shape.rank, shape.dims)) {
        tn_tensor_text text;
        return tn_fail(why, TN_INVALID, "input \"%s\" needs %s; --shape %s does not fit that.",
                       name_of(tensor), tn_tensor_describe(tensor, &text), argument);
    }
    memcpy(tensor->dims, shape.dims, sizeof shape.dims);
    return TN_OK;
}

static bool has_suffix(const char* path, const char* suffix) {
    const char* dot = strrchr(path, '.');
    return dot && strcasecmp(dot, suffix) == 0;
}

static tn_status decode(const cli_inputs* inputs, const file_contents* file, tn_tensor* tensor,
                        tn_message* why) {
    const bool npy = npy_recognise(file) || has_suffix(file->path, ".npy");
    if (npy || has_suffix(file->path, ".pb")) {
        stored_array array;
        tn_status status = (npy ? npy_parse : tensor_proto_parse)(file, &array, why);
        if (status == TN_OK) status = array_to_input(&array, file->path, tensor, why);
        free(array.data);
        return status;
    }
    if (picture_recognise(file)) return picture_to_input(file, &inputs->scaling, tensor, why);
    const uint32_t rate = inputs->sample_rate ? inputs->sample_rate : DEFAULT_SAMPLE_RATE;
    const tn_status status = audio_to_input(file->path, rate, tensor, why);
    if (status != TN_UNSUPPORTED) return status;
    return tn_decline(why,
                      "%s is not a .npy or .pb tensor, nor a picture or audio that this "
                      "build reads.",
                      file->path);
}

static tn_status read_input(const cli_inputs* inputs, const char* path, tn_tensor* tensor,
                            tn_message* why) {
    if (tensor->data) {
        return tn_fail(why, TN_INVALID, "input \"%s\" is given twice.", name_of(tensor));
    }
    file_contents file;
    TN_TRY(file_read(path, &file, why));
    const tn_status status = decode(inputs, &file, tensor, why);
    free(file.data);
    return status;
}

/// Named files go first, so that the others can take the remaining inputs in order.
static tn_status read_files(cli_inputs* inputs, tn_message* why) {
    for (uint32_t i = 0; i < inputs->files.count; i++) {
        const char* argument = inputs->files.items[i];
        tn_tensor* tensor = find_named(inputs, argument);
        if (tensor) TN_TRY(read_input(inputs, argument + strlen(name_of(tensor)) + 1, tensor, why));
    }
    uint32_t next = 0;
    for (uint32_t i = 0; i < inputs->files.count; i++) {
        const char* argument = inputs->files.items[i];
        if (find_named(inputs, argument)) continue;
        if (strchr(argument, '=') && access(argument, F_OK) != 0) {
            return no_such_input(inputs, argument, why);
        }
        while (next < inputs->count && inputs->tensors[next].data) next++;
        if (next == inputs->count) {
            return tn_fail(why, TN_INVALID, "the model has %u input%s, so %s is one too many.",
                           inputs->count, inputs->count == 1 ? "" : "s", argument);
        }
        TN_TRY(read_input(inputs, argument, &inputs->tensors[next], why));
    }
    return TN_OK;
}

/// Wide integers are likely to be indices or masks, for which only 0 and 1 are sure to be valid.
static tn_status make_random(tn_tensor* tensor, size_t budget, unsigned short seed[static 3],
                             tn_message* why) {
    bool symbolic = false;
    for (uint32_t axis = 0; axis < tensor->rank; axis++) {
        symbolic |= tensor->dims[axis] < 0;
        if (tensor->dims[axis] < 0) tensor->dims[axis] = 1;
    }
    if (symbolic) {
        tn_tensor_text text;
        notice("input \"%s\" is taken as %s. Choose its symbolic sizes with --shape.",
               name_of(tensor), tn_tensor_describe(tensor, &text));
    }
    if (budget && tensor_extent(tensor) > (double)budget) {
        tn_tensor_text text;
        return tn_fail(why, TN_NO_MEMORY, "input \"%s\" is %s; the memory budget is %zu bytes.",
                       name_of(tensor), tn_tensor_describe(tensor, &text), budget);
    }
    TN_TRY(tensor_allocate(tensor, why));
    tn_range range = {tn_dtype_is_float(tensor->dtype) ? -1 : 0, 1};
    if (tn_dtype_size(tensor->dtype) == 1 || tn_is_quantized(tensor)) {
        range = tn_dtype_range(tensor->dtype);
    }
    const double width = (double)range.max - (double)range.min;
    const int64_t count = tn_tensor_count(tensor);
    for (int64_t i = 0; i < count; i++) {
        element_set_raw(tensor, i, (double)range.min + erand48(seed) * width);
    }
    return TN_OK;
}

tn_status inputs_bind(cli_inputs* inputs, const cli_session* session, missing_input missing,
                      tn_message* why) {
    inputs->count = session->info->input_count;
    inputs->tensors = allocate(inputs->count, sizeof *inputs->tensors);
    for (uint32_t i = 0; i < inputs->count; i++) {
        inputs->tensors[i] = *session->info->inputs[i];
        inputs->tensors[i].data = NULL;
    }
    for (uint32_t i = 0; i < inputs->shapes.count; i++) {
        TN_TRY(apply_shape(inputs, inputs->shapes.items[i], why));
    }
    TN_TRY(read_files(inputs, why));
    unsigned short seed[3] = {1, 2, 3};
    for (uint32_t i = 0; i < inputs->count; i++) {
        tn_tensor* tensor = &inputs->tensors[i];
        if (!tensor->data && missing == MISSING_IS_ERROR) {
            tn_tensor_text text;
            return tn_fail(why, TN_INVALID, "input \"%s\" (%s) is missing. Give it with -i FILE.",
                           name_of(tensor), tn_tensor_describe(tensor, &text));
        }
        if (!tensor->data) TN_TRY(make_random(tensor, session->memory_budget, seed, why));
        TN_TRY(tn_context_set_input(session->context, i, tensor, why));
    }
    return TN_OK;
}

void inputs_release(cli_inputs* inputs) {
    for (uint32_t i = 0; i < inputs->count; i++) tensor_release(&inputs->tensors[i]);
    free(inputs->tensors);
}
