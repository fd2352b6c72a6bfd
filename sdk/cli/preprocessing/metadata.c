#include "preprocessing/metadata.h"

#include <math.h>
#include <string.h>

static const tn_metadata* find_entry(const tn_model_info* model, uint32_t input, const char* key) {
    for (const tn_metadata* const* at = model->metadata; *at; at++) {
        const bool applies = (*at)->input == input || (*at)->input == TN_ANY_INPUT;
        if (applies && strcmp((*at)->key, key) == 0) return *at;
    }
    return NULL;
}

static bool read_channels(const tn_metadata* entry, double out_values[static 3]) {
    if (!entry || (entry->number_count != 1 && entry->number_count < 3)) return false;
    for (size_t channel = 0; channel < 3; channel++) {
        out_values[channel] = entry->numbers[entry->number_count == 1 ? 0 : channel];
        if (!isfinite(out_values[channel])) return false;
    }
    return true;
}

void recipe_apply_metadata(input_recipe* recipe, const tn_model_info* model, uint32_t input) {
    const tn_metadata* colours = find_entry(model, input, TN_METADATA_COLOURS);
    if (colours && colours->text) {
        recipe->colours = strcmp(colours->text, "BGR") == 0 ? COLOURS_BGR : COLOURS_RGB;
        if (strcmp(colours->text, "grey") == 0) recipe->colours = COLOURS_GREY;
    }
    pixel_scaling scaling;
    if (read_channels(find_entry(model, input, TN_METADATA_MEAN), scaling.mean) &&
        read_channels(find_entry(model, input, TN_METADATA_STD), scaling.std) &&
        scaling.std[0] * scaling.std[1] * scaling.std[2] != 0) {
        if (recipe->colours == COLOURS_BGR) scaling_reverse(&scaling);
        recipe->origin = SCALING_FROM_MODEL;
        recipe->scaling = scaling;
    }
    const tn_metadata* rate = find_entry(model, input, TN_METADATA_SAMPLE_RATE);
    if (rate && rate->number_count && rate->numbers[0] >= 1 && rate->numbers[0] <= INT32_MAX) {
        recipe->sample_rate = (uint32_t)rate->numbers[0];
        recipe->is_waveform = true;
    }
}
