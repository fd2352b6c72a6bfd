#include "preprocessing/config.h"

#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/allocation.h"
#include "base/json.h"
#include "files/json_file.h"

enum {
    MAX_LINKS = 40,  // As in Linux.
    MAX_SIZE = 1 << 20,
    CONVNEXT_STRETCH_SIZE = 384,
};

/// A value of the wrong kind reads as absent, and its key is kept for the error.
typedef struct config_reader {
    const json_t* root;
    const char* bad_key;
} config_reader;

static char* config_in(const char* folder) {
    char* path = format_text("%s/preprocessor_config.json", folder);
    if (access(path, F_OK) == 0) return path;
    free(path);
    return NULL;
}

/// A Hub cache's model is a link from its snapshot into blobs/, and may be linked to in turn. So
/// each link's own folder counts, and the path is not resolved all at once.
static char* find_config(const char* model_path) {
    char* path = format_text("%s", model_path);
    char* found = NULL;
    for (int links = 0; links < MAX_LINKS; links++) {
        char target[PATH_MAX] = "";
        char folder[PATH_MAX];
        const bool is_link = readlink(path, target, sizeof target - 1) > 0;
        if (!realpath(dirname(path), folder)) break;
        free(path);
        path = *target == '/' ? format_text("%s", target) : format_text("%s/%s", folder, target);
        found = config_in(folder);
        if (!found && strcmp(strrchr(folder, '/'), "/onnx") == 0)
            found = config_in(dirname(folder));
        if (found || !is_link) break;
    }
    free(path);
    return found;
}

static const json_t* member(const json_t* object, const char* key) {
    const json_t* value = json_object_get(object, key);
    return json_is_null(value) ? NULL : value;
}

static bool has(const config_reader* config, const char* key) {
    return member(config->root, key) != NULL;
}

static bool read_flag(config_reader* config, const char* key, bool fallback) {
    const json_t* value = member(config->root, key);
    if (value && !json_is_boolean(value)) config->bad_key = key;
    return value ? json_is_true(value) : fallback;
}

static double positive(config_reader* config, const char* key, const json_t* value,
                       double fallback) {
    const double number = json_number_value(value);
    if (number > 0 && number <= MAX_SIZE) return number;
    if (value) config->bad_key = key;
    return fallback;
}

static double read_positive(config_reader* config, const char* key, double fallback) {
    return positive(config, key, member(config->root, key), fallback);
}

/// One number, or a list of one or of one for each channel.
static void read_channels(config_reader* config, const char* key, double out_values[static 3]) {
    const json_t* value = member(config->root, key);
    if (json_array_size(value) == 1) value = json_array_get(value, 0);
    for (size_t channel = 0; channel < 3; channel++) {
        const json_t* number = json_is_array(value) ? json_array_get(value, channel) : value;
        if (!json_is_number(number)) config->bad_key = key;
        out_values[channel] = json_number_value(number);
    }
}

static const char* class_of(const config_reader* config) {
    const char* type = member_text(config->root, "image_processor_type");
    return *type ? type : member_text(config->root, "feature_extractor_type");
}

static bool is_of_class(const config_reader* config, const char* name) {
    return strncasecmp(class_of(config), name, strlen(name)) == 0;
}

/// MobileViT's class saves a mean that it does not use.
static bool normalises(config_reader* config) {
    const bool fallback = has(config, "image_mean") && !is_of_class(config, "MobileViT");
    return read_flag(config, "do_normalize", fallback);
}

/// What a file leaves out is its class's default. All classes rescale by 1/255, but their means
/// differ, so a file that would need one says nothing.
static bool states_scaling(config_reader* config) {
    if (normalises(config)) {
        return has(config, "image_mean") && has(config, "image_std");
    }
    if (has(config, "sampling_rate")) return false;
    return has(config, "do_normalize") || has(config, "do_rescale") ||
           has(config, "rescale_factor") || is_of_class(config, "MobileViT");
}

static void read_scaling(config_reader* config, input_recipe* recipe) {
    if (read_flag(config, "do_flip_channel_order",
                  read_flag(config, "do_flip_channels", is_of_class(config, "MobileViT")))) {
        recipe->colours = COLOURS_BGR;
    }
    if (!states_scaling(config)) return;
    pixel_scaling given = {{0, 0, 0}, {1, 1, 1}};
    if (normalises(config)) {
        read_channels(config, "image_mean", given.mean);
        read_channels(config, "image_std", given.std);
    }
    const bool rescales = read_flag(config, "do_rescale", true);
    const double factor = rescales ? read_positive(config, "rescale_factor", 1 / 255.0) : 1;
    // EfficientNet's class can subtract 1 after rescaling, and divide by the deviation twice.
    const double offset = rescales && read_flag(config, "rescale_offset", false) ? 1 : 0;
    double again[3] = {1, 1, 1};
    if (read_flag(config, "include_top", false)) read_channels(config, "image_std", again);
    for (int channel = 0; channel < 3; channel++) {
        recipe->scaling.mean[channel] = (given.mean[channel] + offset) / factor;
        recipe->scaling.std[channel] = given.std[channel] * again[channel] / factor;
        if (recipe->scaling.std[channel] == 0) config->bad_key = "image_std";
    }
    recipe->origin = SCALING_FROM_MODEL;
}

static int64_t read_side(config_reader* config, const char* key, const char* side) {
    return (int64_t)positive(config, key, member(member(config->root, key), side), 0);
}

/// One number for a square, [height, width], or an object that may have those two.
static picture_size read_size(config_reader* config, const char* key) {
    const json_t* value = member(config->root, key);
    picture_size size = {read_side(config, key, "height"), read_side(config, key, "width")};
    if (!json_is_object(value)) {
        const bool is_pair = json_array_size(value) == 2;
        size.height = (int64_t)positive(config, key, is_pair ? json_array_get(value, 0) : value, 0);
        size.width = (int64_t)positive(config, key, is_pair ? json_array_get(value, 1) : value, 0);
    }
    if (!size.height != !size.width) config->bad_key = key;
    return size;
}

/// Older files give one number, which is the shorter side for the classes that crop or bound the
/// longer one, DeiT and BEiT excepted.
static void read_resize(config_reader* config, picture_framing* framing) {
    framing->size = read_size(config, "size");
    framing->shortest_edge = read_side(config, "size", "shortest_edge");
    framing->longest_edge = read_side(config, "size", "longest_edge");
    framing->bounds = (picture_size){read_side(config, "size", "max_height"),
                                     read_side(config, "size", "max_width")};
    if (!json_is_number(member(config->root, "size"))) return;
    framing->longest_edge = (int64_t)read_positive(config, "max_size", 0);
    const bool is_square = is_of_class(config, "DeiT") || is_of_class(config, "BEiT");
    const bool crops = framing->crop.height || has(config, "crop_pct");
    if (framing->longest_edge || (crops && !is_square)) {
        framing->shortest_edge = framing->size.height;
        framing->size = (picture_size){0};
    }
}

/// Some classes resize to more than `size`, which is then the share `crop_pct` of that.
static void read_crop_share(config_reader* config, picture_framing* framing) {
    const double share =
        read_positive(config, "crop_pct", is_of_class(config, "Levit") ? 0.875 : 0);
    const int64_t edge = framing->shortest_edge;
    if (share == 0 || !edge) return;
    if (share < 0.01 || share > 1) {
        config->bad_key = "crop_pct";
    } else if (!framing->crop.height && edge >= CONVNEXT_STRETCH_SIZE) {
        framing->size = (picture_size){edge, edge};
    } else {
        framing->shortest_edge = (int64_t)((double)edge / share);
        if (!framing->crop.height) framing->crop = (picture_size){edge, edge};
    }
}

/// SAM's class and those of the DETR family add zeros. The others each have a way of their own.
static void read_border(config_reader* config, picture_framing* framing) {
    if (!read_flag(config, "do_pad", false)) return;
    const bool has_size = json_is_object(member(config->root, "pad_size"));
    const bool adds_zeros = has_size || strstr(class_of(config), "Detr") ||
                            is_of_class(config, "Yolos") || is_of_class(config, "GroundingDino") ||
                            is_of_class(config, "Sam");
    framing->border = adds_zeros ? BORDER_OF_ZEROS : BORDER_UNKNOWN;
    if (has_size) framing->padded = read_size(config, "pad_size");
}

static void read_framing(config_reader* config, picture_framing* framing) {
    // By Pillow's numbers. Most classes whose files have none take bilinear.
    static const resize_filter filters[] = {FILTER_NEAREST, FILTER_LANCZOS, FILTER_BILINEAR,
                                            FILTER_BICUBIC};
    const json_t* resample = member(config->root, "resample");
    const size_t number = json_is_integer(resample) ? (size_t)json_integer_value(resample) : 2;
    framing->filter = number < TN_COUNT(filters) ? filters[number] : FILTER_BILINEAR;
    read_border(config, framing);
    if (read_flag(config, "do_center_crop", has(config, "crop_size"))) {
        framing->crop = read_size(config, "crop_size");
    }
    if (!read_flag(config, "do_resize", true)) return;
    read_resize(config, framing);
    read_crop_share(config, framing);
}

static void read_audio(config_reader* config, input_recipe* recipe) {
    recipe->sample_rate = (uint32_t)read_positive(config, "sampling_rate", 0);
    if (!recipe->sample_rate) return;
    recipe->is_features =
        read_positive(config, "feature_size", 1) > 1 || has(config, "num_mel_bins");
    recipe->standardises = read_flag(config, "do_normalize", false);
}

static tn_status read_recipe(const json_t* root, const char* path, input_recipe* out_recipe,
                             tn_message* why) {
    if (!json_is_object(root)) return tn_fail(why, TN_INVALID, "%s is not a JSON object.", path);
    config_reader config = {root};
    input_recipe recipe = {0};
    read_scaling(&config, &recipe);
    read_framing(&config, &recipe.framing);
    read_audio(&config, &recipe);
    if (config.bad_key) {
        return tn_fail(why, TN_INVALID, "%s has no usable value for \"%s\".", path, config.bad_key);
    }
    *out_recipe = recipe;
    return TN_OK;
}

tn_status recipe_read_config(const char* model_path, input_recipe* out_recipe, tn_message* why) {
    *out_recipe = (input_recipe){0};
    char* path = find_config(model_path);
    if (!path) return TN_OK;
    file_contents file;
    json_t* root = NULL;
    tn_status status = file_read_small(path, &file, why);
    if (status == TN_OK) status = json_file_parse(&file, &root, why);
    if (status == TN_OK) status = read_recipe(root, path, out_recipe, why);
    json_decref(root);
    free(file.data);
    free(path);
    return status;
}
