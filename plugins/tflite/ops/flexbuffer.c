#include "flexbuffer.h"

#include <math.h>
#include <tenon/kit/half.h>

enum {
    FLEX_NULL = 0,
    FLEX_INT = 1,
    FLEX_UINT = 2,
    FLEX_FLOAT = 3,
    FLEX_STRING = 5,
    FLEX_INDIRECT_INT = 6,  // Then UINT and FLOAT, as after each _INT below.
    FLEX_INDIRECT_FLOAT = 8,
    FLEX_MAP = 9,
    FLEX_VECTOR = 10,
    FLEX_VECTOR_INT = 11,
    FLEX_VECTOR_FLOAT = 13,
    FLEX_VECTOR_INT2 = 16,  // Then those of 3 and of 4 elements.
    FLEX_VECTOR_FLOAT4 = 24,
    FLEX_BLOB = 25,
    FLEX_BOOL = 26,
    FLEX_VECTOR_BOOL = 36,
};

/// A place that holds a scalar, or the distance back to anything else.
typedef struct flex_value {
    uint64_t position;
    uint64_t width;
    int type;
    uint64_t child_width;  ///< Of the elements that it leads to.
} flex_value;

/// Equal places in a row. Without a common `type`, a byte for each follows them.
typedef struct flex_vector {
    uint64_t position;
    uint64_t width;
    uint64_t count;
    int type;
} flex_vector;

static const uint8_t* bytes_at(fb_buffer* buffer, uint64_t position, uint64_t count) {
    if (position <= buffer->size && count <= buffer->size - position)
        return buffer->data + position;
    buffer->damaged = true;
    return NULL;
}

static uint64_t load(fb_buffer* buffer, uint64_t position, uint64_t width) {
    if (width == 0 || width > sizeof(uint64_t)) buffer->damaged = true;
    const uint8_t* data = bytes_at(buffer, position, width);
    return buffer->damaged || !data ? 0 : fb_load(data, width);
}

static flex_value typed_value(uint64_t position, uint64_t width, uint64_t packed_type) {
    return (flex_value){position, width, (int)(packed_type >> 2), UINT64_C(1) << (packed_type & 3)};
}

static uint64_t follow(fb_buffer* buffer, uint64_t position, uint64_t width) {
    return position - load(buffer, position, width);
}

/// The vector that `value` leads to, whose length stands before it unless `count` gives it.
static flex_vector vector_of(fb_buffer* buffer, flex_value value, int type, uint64_t count) {
    flex_vector vector = {follow(buffer, value.position, value.width), value.child_width, count,
                          type};
    if (count == 0) vector.count = load(buffer, vector.position - vector.width, vector.width);
    if (vector.count > buffer->size) buffer->damaged = true;
    if (buffer->damaged) vector.count = 0;
    return vector;
}

static flex_value element_of(fb_buffer* buffer, flex_vector vector, uint64_t index) {
    const uint64_t position = vector.position + index * vector.width;
    if (vector.type != FLEX_NULL) return (flex_value){position, vector.width, vector.type};
    const uint64_t types = vector.position + vector.count * vector.width;
    return typed_value(position, vector.width, load(buffer, types + index, 1));
}

/// Views a number, or any vector, as a vector. False for other values.
static bool as_vector(fb_buffer* buffer, flex_value value, flex_vector* out_vector) {
    const int type = value.type;
    if ((type >= FLEX_INT && type <= FLEX_FLOAT) || type == FLEX_BOOL) {
        *out_vector = (flex_vector){value.position, value.width, 1, type};
    } else if (type >= FLEX_INDIRECT_INT && type <= FLEX_INDIRECT_FLOAT) {
        *out_vector = vector_of(buffer, value, FLEX_INT + type - FLEX_INDIRECT_INT, 1);
    } else if (type >= FLEX_VECTOR && type <= FLEX_VECTOR_FLOAT) {
        *out_vector = vector_of(buffer, value, type - FLEX_VECTOR, 0);
    } else if (type >= FLEX_VECTOR_INT2 && type <= FLEX_VECTOR_FLOAT4) {
        const int rank = type - FLEX_VECTOR_INT2;
        *out_vector = vector_of(buffer, value, FLEX_INT + rank % 3, 2 + (uint64_t)rank / 3);
    } else if (type == FLEX_VECTOR_BOOL) {
        *out_vector = vector_of(buffer, value, FLEX_BOOL, 0);
    } else {
        return false;
    }
    return true;
}

/// Reads a scalar both ways. False if it is no number.
static bool read_number(fb_buffer* buffer, flex_value value, int64_t* out_int, float* out_float) {
    const uint64_t bits = load(buffer, value.position, value.width);
    if (buffer->damaged) return false;
    if (value.type == FLEX_FLOAT) {
        double wide = 0;
        memcpy(&wide, &bits, sizeof wide);
        *out_float = value.width == sizeof wide ? (float)wide : tn_f32_from_bits((uint32_t)bits);
        return value.width >= sizeof(float);
    }
    const bool is_signed = value.type == FLEX_INT;
    *out_int = is_signed ? fb_load_signed((const uint8_t*)&bits, value.width) : (int64_t)bits;
    *out_float = (float)*out_int;
    return is_signed || value.type == FLEX_UINT || value.type == FLEX_BOOL;
}

/// False if the value has no form as an attribute.
static bool read_attribute(tfl_op* op, fb_buffer* buffer, flex_value value, tn_attribute* out) {
    if (value.type == FLEX_STRING || value.type == FLEX_BLOB) {
        const flex_vector bytes = vector_of(buffer, value, FLEX_UINT, 0);
        out->type = TN_ATTRIBUTE_BYTES;
        out->count = bytes.count;
        out->values = bytes_at(buffer, bytes.position, bytes.count);
        return true;
    }
    flex_vector vector = {0};
    if (value.type != FLEX_NULL && !as_vector(buffer, value, &vector)) return false;
    int64_t* ints = tfl_allocate(op->emitter, (int64_t)vector.count, sizeof *ints);
    float* floats = tfl_allocate(op->emitter, (int64_t)vector.count, sizeof *floats);
    if (!ints || !floats) return false;
    bool any_float = vector.type == FLEX_FLOAT;
    for (uint64_t index = 0; index < vector.count; index++) {
        const flex_value element = element_of(buffer, vector, index);
        if (!read_number(buffer, element, &ints[index], &floats[index])) return false;
        any_float |= element.type == FLEX_FLOAT;
    }
    out->type = any_float ? TN_ATTRIBUTE_FLOATS : TN_ATTRIBUTE_INTS;
    out->count = vector.count;
    out->values = any_float ? (const void*)floats : ints;
    return true;
}

static const char* read_key(fb_buffer* buffer, flex_vector map, uint64_t index) {
    // The map's length is preceded by the width of its keys, and that by the way to them.
    const uint64_t keys = follow(buffer, map.position - 3 * map.width, map.width);
    const uint64_t width = load(buffer, map.position - 2 * map.width, map.width);
    const uint64_t key = follow(buffer, keys + index * width, width);
    if (key < buffer->size && memchr(buffer->data + key, '\0', buffer->size - key)) {
        return (const char*)buffer->data + key;
    }
    buffer->damaged = true;
    return "";
}

/// The root's entries. False if the buffer is no map.
static bool read_root(fb_buffer* buffer, flex_vector* out_map) {
    // A buffer ends with its root, that value's type and its width.
    const uint64_t width = load(buffer, buffer->size - 1, 1);
    const flex_value root =
        typed_value(buffer->size - 2 - width, width, load(buffer, buffer->size - 2, 1));
    *out_map = vector_of(buffer, root, FLEX_NULL, 0);
    return root.type == FLEX_MAP && !buffer->damaged;
}

tn_custom_desc tfl_describe_custom_op(tfl_op* op) {
    const fb_vector own = fb_list(op->source.options, COMPOSITE_ATTRIBUTES, 1);
    const tfl_bytes options = op->source.options_type == OPTIONS_COMPOSITE
                                  ? (tfl_bytes){own.data, own.count}
                                  : op->source.custom_options;
    tn_custom_desc desc = {.struct_size = sizeof desc, .name = op->source.custom_name};
    if (options.size == 0) return desc;
    fb_buffer buffer = {.data = options.data, .size = options.size};
    flex_vector map;
    const bool is_map = read_root(&buffer, &map);
    const int64_t count = is_map ? (int64_t)map.count : 1;
    tn_attribute* attributes = tfl_allocate(op->emitter, count, sizeof *attributes);
    const tn_attribute** pointers = tfl_allocate(op->emitter, count, sizeof *pointers);
    if (!attributes || !pointers) return desc;
    // Values can be shared, but not so often that they outgrow the file.
    size_t elements = 0;
    for (int64_t index = 0; index < count; index++) {
        tn_attribute* attribute = &attributes[index];
        *attribute = (tn_attribute){sizeof *attribute, TN_ATTRIBUTE_BYTES, "custom_options",
                                    options.size, options.data};
        pointers[index] = attribute;
        if (!is_map) break;
        attribute->name = read_key(&buffer, map, (uint64_t)index);
        const bool fits =
            read_attribute(op, &buffer, element_of(&buffer, map, (uint64_t)index), attribute);
        elements += attribute->count;
        if (buffer.damaged || elements > op->emitter->file->buffer.size) {
            tfl_reject(op, "its options are damaged");
        } else if (!fits) {
            tfl_refuse(op, "option \"%s\" is not a number, a list of numbers or a string",
                       attribute->name);
        }
        if (tfl_failed(op)) return desc;
    }
    desc.attribute_count = (uint32_t)count;
    desc.attributes = pointers;
    return desc;
}

double tfl_number_option(tfl_op* op, const tn_custom_desc* options, const char* name,
                         double fallback) {
    for (uint32_t index = 0; index < options->attribute_count; index++) {
        const tn_attribute* option = options->attributes[index];
        if (strcmp(option->name, name) != 0 || option->count != 1) continue;
        if (option->type == TN_ATTRIBUTE_INTS) return (double)*(const int64_t*)option->values;
        if (option->type == TN_ATTRIBUTE_FLOATS) return *(const float*)option->values;
    }
    if (isnan(fallback)) tfl_reject(op, "option %s is missing", name);
    return fallback;
}

int32_t tfl_int_option(tfl_op* op, const tn_custom_desc* options, const char* name,
                       double fallback) {
    const double value = tfl_number_option(op, options, name, fallback);
    if (value >= 0 && value <= INT32_MAX) return (int32_t)value;
    tfl_reject(op, "option %s is %g", name, value);
    return 0;
}
