#include "metadata.h"

#include <string.h>

// Field numbers and enum values of the metadata's own schema, whose identifier is M001.
enum { MODEL_METADATA_SUBGRAPHS = 3 };
enum { SUBGRAPH_METADATA_INPUTS = 2 };
enum { TENSOR_METADATA_CONTENT = 3, TENSOR_METADATA_PROCESS_UNITS = 4 };
enum { UNION_TYPE, UNION_VALUE };  // Of both Content and ProcessUnit.
enum { CONTENT_IMAGE = 2, CONTENT_AUDIO = 4 };
enum { IMAGE_COLOUR_SPACE };
enum { COLOUR_SPACE_RGB = 1, COLOUR_SPACE_GREY = 2 };
enum { AUDIO_SAMPLE_RATE };
enum { PROCESS_NORMALIZATION = 1 };
enum { NORMALIZATION_MEAN, NORMALIZATION_STD };

enum {
    MAX_CHANNELS = 4,
    ENTRIES_PER_INPUT = 3,  // A mean, a deviation, and the colours or the sample rate.
    MAX_INPUTS = 64,        // These two bound the work that a small file can ask for.
    MAX_PROCESS_UNITS = 16,
};

typedef struct stored_entry {
    tn_metadata entry;
    double numbers[MAX_CHANNELS];
} stored_entry;

typedef struct entry_list {
    const tn_metadata** pointers;
    stored_entry* entries;
    size_t count;
} entry_list;

static stored_entry* add_entry(entry_list* list, uint32_t input, const char* key, size_t numbers) {
    stored_entry* added = &list->entries[list->count];
    added->entry = (tn_metadata){sizeof added->entry, input, key, NULL, added->numbers, numbers};
    list->pointers[list->count++] = &added->entry;
    return added;
}

static void add_channels(entry_list* list, uint32_t input, const char* key, fb_vector values) {
    if (values.count == 0 || values.count > MAX_CHANNELS) return;
    stored_entry* added = add_entry(list, input, key, values.count);
    for (uint32_t i = 0; i < values.count; i++) added->numbers[i] = fb_float_at(values, i);
}

static void add_normalization(entry_list* list, uint32_t input, fb_vector units) {
    for (uint32_t i = 0; i < units.count && i < MAX_PROCESS_UNITS; i++) {
        const fb_table unit = fb_table_at(units, i);
        if (fb_byte(unit, UNION_TYPE) != PROCESS_NORMALIZATION) continue;
        const fb_table options = fb_child(unit, UNION_VALUE);
        add_channels(list, input, TN_METADATA_MEAN, fb_list(options, NORMALIZATION_MEAN, 4));
        add_channels(list, input, TN_METADATA_STD, fb_list(options, NORMALIZATION_STD, 4));
        return;
    }
}

static void add_content(entry_list* list, uint32_t input, fb_table content) {
    const int type = fb_byte(content, UNION_TYPE);
    const fb_table properties = fb_child(content, UNION_VALUE);
    const int space = type == CONTENT_IMAGE ? fb_byte(properties, IMAGE_COLOUR_SPACE) : 0;
    const int32_t rate = type == CONTENT_AUDIO ? fb_int(properties, AUDIO_SAMPLE_RATE) : 0;
    if (space == COLOUR_SPACE_RGB || space == COLOUR_SPACE_GREY) {
        add_entry(list, input, TN_METADATA_COLOURS, 0)->entry.text =
            space == COLOUR_SPACE_RGB ? "RGB" : "grey";
    }
    if (rate > 0) add_entry(list, input, TN_METADATA_SAMPLE_RATE, 1)->numbers[0] = rate;
}

/// The metadata follows the subgraph's order of inputs, and a signature has its own.
static void add_inputs(entry_list* list, const tfl_entry* entry, fb_vector subgraph_inputs,
                       fb_vector described) {
    for (uint32_t input = 0; input < entry->inputs.count && input < MAX_INPUTS; input++) {
        uint32_t index = 0;
        while (index < described.count &&
               fb_int_at(subgraph_inputs, index) != entry->inputs.at[input]) {
            index++;
        }
        if (index == described.count) continue;
        const fb_table tensor = fb_table_at(described, index);
        add_normalization(list, input, fb_list(tensor, TENSOR_METADATA_PROCESS_UNITS, 4));
        add_content(list, input, fb_child(tensor, TENSOR_METADATA_CONTENT));
    }
}

tn_status tfl_read_metadata(const tn_host* host, tfl_file* file, const tfl_entry* entry,
                            const tn_metadata* const** out_list, tn_message* why) {
    *out_list = NULL;
    const tfl_bytes bytes = tfl_fetch(file, tfl_named_buffer(file, "TFLITE_METADATA"));
    if (bytes.size < 8 || memcmp(bytes.data + 4, "M001", 4) != 0) return TN_OK;
    fb_buffer buffer = {.data = bytes.data, .size = bytes.size, .files = file->buffer.files};
    const fb_vector subgraphs = fb_list(fb_root(&buffer), MODEL_METADATA_SUBGRAPHS, 4);
    const fb_vector described =
        fb_list(fb_table_at(subgraphs, entry->subgraph), SUBGRAPH_METADATA_INPUTS, 4);
    const fb_vector inputs = tfl_subgraph_at(file, entry->subgraph).inputs;
    if (described.count != inputs.count || inputs.count > MAX_INPUTS) return TN_OK;

    const size_t room = (size_t)entry->inputs.count * ENTRIES_PER_INPUT + 1;
    entry_list list = {host->allocate(host, room * (sizeof(void*) + sizeof(stored_entry)))};
    if (!list.pointers) return tn_fail(why, TN_NO_MEMORY, "out of memory for a model's metadata");
    list.entries = (stored_entry*)(list.pointers + room);
    add_inputs(&list, entry, inputs, described);
    if (buffer.damaged) {
        host->release(host, (void*)list.pointers);
    } else {
        *out_list = list.pointers;
    }
    return TN_OK;
}
