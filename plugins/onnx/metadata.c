#include "metadata.h"

#include <strings.h>

typedef struct pixel_format {
    const char* name;
    const char* colours;
} pixel_format;

typedef struct pixel_range {
    const char* name;
    double mean;
    double std;
} pixel_range;

static const pixel_format formats[] = {
    {"Gray8", "grey"}, {"Rgb8", "RGB"}, {"Rgba8", "RGB"}, {"Bgr8", "BGR"}, {"Bgra8", "BGR"},
};

static const pixel_range ranges[] = {
    {"NominalRange_0_255", 0, 1},
    {"Normalized_0_1", 0, 255},
    {"Normalized_1_1", 127.5, 127.5},
    {"NominalRange_16_235", -16 * 255.0 / 219, 255.0 / 219},
};

/// "" if there is none. The standard makes both keys and values case-insensitive.
static const char* property(const Onnx__ModelProto* proto, const char* key) {
    for (size_t i = 0; i < proto->n_metadata_props; i++) {
        const Onnx__StringStringEntryProto* entry = proto->metadata_props[i];
        if (strcasecmp(onnx_text(entry->key), key) == 0) return onnx_text(entry->value);
    }
    return "";
}

static tn_metadata entry_of(const char* key, const char* text, const double* number) {
    return (tn_metadata){sizeof(tn_metadata), TN_ANY_INPUT, key, text, number, number ? 1 : 0};
}

tn_status onnx_read_metadata(onnx_model* model, tn_message* why) {
    enum { MAX_ENTRIES = 3 };
    tn_metadata* entries = reader_allocate(&model->arena, MAX_ENTRIES, sizeof *entries);
    const tn_metadata** list = reader_allocate(&model->arena, MAX_ENTRIES + 1, sizeof *list);
    if (!entries || !list) return onnx_no_memory(why);
    size_t count = 0;
    const char* range = property(model->proto, "Image.NominalPixelRange");
    for (size_t i = 0; i < TN_COUNT(ranges); i++) {
        if (strcasecmp(range, ranges[i].name) != 0) continue;
        entries[count++] = entry_of(TN_METADATA_MEAN, NULL, &ranges[i].mean);
        entries[count++] = entry_of(TN_METADATA_STD, NULL, &ranges[i].std);
    }
    const char* format = property(model->proto, "Image.BitmapPixelFormat");
    for (size_t i = 0; i < TN_COUNT(formats); i++) {
        if (strcasecmp(format, formats[i].name) != 0) continue;
        entries[count++] = entry_of(TN_METADATA_COLOURS, formats[i].colours, NULL);
    }
    for (size_t i = 0; i < count; i++) list[i] = &entries[i];
    list[count] = NULL;
    model->source.metadata = list;
    return TN_OK;
}
