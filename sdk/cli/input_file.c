#include "input_file.h"

#include <stdlib.h>

#include "base/report.h"
#include "files/audio.h"
#include "files/format.h"
#include "files/npy.h"
#include "files/tensor_proto.h"
#include "preprocessing/config.h"
#include "preprocessing/metadata.h"
#include "preprocessing/pixels.h"
#include "preprocessing/samples.h"

static const tn_symbols* symbols_of(const input_request* request) {
    return tn_symbols_at(request->session->info->input_symbols, request->input);
}

/// The options override the model's own metadata, and that the file beside the model. So a file
/// that cannot be read stops only those who need it.
static tn_status find_recipe(const input_request* request, bool is_picture,
                             input_recipe* out_recipe, tn_message* why) {
    const char* model = request->session->model_path;
    const recipe_options* options = request->options;
    *out_recipe = (input_recipe){0};
    const tn_status status = model ? recipe_read_config(model, out_recipe, why) : TN_OK;
    if (status != TN_OK) {
        if (!(is_picture ? recipe_options_scale(options) : options->sample_rate)) return status;
        notice("%s The file is not used.", why->text);
    }
    recipe_apply_metadata(out_recipe, request->session->info, request->input);
    recipe_apply_options(out_recipe, options);
    out_recipe->symbols = *symbols_of(request);
    out_recipe->may_assume_scaling = request->may_assume_scaling;
    return TN_OK;
}

static tn_status read_array(const file_contents* file, format_kind format,
                            const tn_symbols* symbols, tn_tensor* tensor, tn_message* why) {
    stored_array array;
    tn_status status = (format == FORMAT_NPY ? npy_parse : tensor_proto_parse)(file, &array, why);
    if (status == TN_OK) status = array_to_input(&array, file->path, symbols, tensor, why);
    free(array.data);
    return status;
}

/// A TensorProto has no signature, and one from a pipe has no suffix either.
static bool parses_as_tensor_proto(const file_contents* file) {
    stored_array array;
    const tn_status status = tensor_proto_parse(file, &array, &(tn_message){""});
    free(array.data);
    return status == TN_OK;
}

tn_status file_to_input(file_contents* file, const input_request* request, tn_tensor* tensor,
                        tn_message* why) {
    format_kind format = format_of(file);
    if (format == FORMAT_UNKNOWN && parses_as_tensor_proto(file)) format = FORMAT_TENSOR_PROTO;
    if (format == FORMAT_NPY || format == FORMAT_TENSOR_PROTO) {
        return read_array(file, format, symbols_of(request), tensor, why);
    }
    if (format != FORMAT_PICTURE && format != FORMAT_UNKNOWN) return format_refuse(file, why);
    input_recipe recipe;
    TN_TRY(find_recipe(request, format == FORMAT_PICTURE, &recipe, why));
    symbol_sizes_apply(request->sizes, request->input, tensor);
    if (format == FORMAT_PICTURE) return picture_to_input(file, &recipe, tensor, why);
    const tn_status status = audio_to_input(file, &recipe, tensor, why);
    return status == TN_UNSUPPORTED && AUDIO_IS_BUILT ? format_refuse(file, why) : status;
}
