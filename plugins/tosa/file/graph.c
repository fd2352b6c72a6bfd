#include "file/graph.h"

#include <tenon/kit/elements.h>

tosa_value tosa_refuse(tosa_graph* g, const char* format, ...) {
    if (g->status == TN_OK) {
        g->status = TN_UNSUPPORTED;
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(g->why->text, sizeof g->why->text, format, arguments);
        va_end(arguments);
    }
    return tosa_any(TN_I32, TOSA_SHAPE(1));
}

/// It saturates, at a size that no tensor may have.
int64_t tosa_extent(tosa_shape shape, uint32_t first, uint32_t end) {
    const tn_range sizes = {1, INT64_C(1) << 31};
    int64_t product = 1;
    for (uint32_t axis = first; axis < end; axis++) {
        product = tn_saturate(product * tn_saturate(shape.dims[axis], sizes), sizes);
    }
    return product;
}

tosa_value tosa_any(tn_dtype dtype, tosa_shape shape) {
    return (tosa_value){0, dtype, shape, tn_dtype_range(dtype)};
}

tosa_value tosa_from(tosa_value x, tosa_shape shape) {
    return (tosa_value){0, x.dtype, shape, x.range};
}

int32_t tosa_type_of(tn_dtype dtype) {
    switch (dtype) {
        case TN_F32: return TOSA_TYPE_FP32;
        case TN_F16: return TOSA_TYPE_FP16;
        case TN_I32: return TOSA_TYPE_INT32;
        case TN_I16: return TOSA_TYPE_INT16;
        case TN_I8: return TOSA_TYPE_INT8;
        default: return TOSA_TYPE_BOOL;
    }
}

static void push(tosa_graph* g, tosa_list* list, flat_ref item) {
    const tn_host* host = g->file.host;
    if (!host || g->file.status != TN_OK) return;
    if (list->count == list->capacity) {
        const size_t capacity = 2 * list->capacity + 64;
        flat_ref* items = host->allocate(host, capacity * sizeof *items);
        if (!items) {
            g->file.status = TN_NO_MEMORY;
            return;
        }
        if (list->count) memcpy(items, list->items, list->count * sizeof *items);
        host->release(host, list->items);
        *list = (tosa_list){items, list->count, capacity};
    }
    list->items[list->count++] = item;
}

TN_PRINTF(2) static flat_ref make_name(tosa_graph* g, const char* format, ...) {
    char name[32];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(name, sizeof name, format, arguments);
    va_end(arguments);
    return flat_string(&g->file, name);
}

static flat_ref fresh_name(tosa_graph* g) {
    return make_name(g, "t%u", g->name_count++);
}

static size_t checked_bytes(tosa_graph* g, tosa_value value) {
    const size_t bytes = (size_t)tosa_count(value.shape) * tn_dtype_size(value.dtype);
    if (bytes <= INT32_MAX) return bytes;
    tosa_refuse(g, "it needs a tensor of 2 GiB or more, which TOSA does not allow");
    return 0;
}

static void declare(tosa_graph* g, tosa_value value, flat_ref data) {
    checked_bytes(g, value);
    const flat_ref dims = flat_int32_vector(&g->file, value.shape.rank, value.shape.dims);
    push(g, &g->tensors,
         FLAT_TABLE(&g->file, flat_object(value.name), flat_object(dims),
                    flat_scalar(tosa_type_of(value.dtype)), flat_object(data)));
}

static void write_operator(tosa_graph* g, tosa_op op, flat_ref attributes, flat_ref output,
                           size_t input_count, const tosa_value* inputs) {
    flat_buffer* file = &g->file;
    flat_ref names[TOSA_MAX_OPERANDS];
    for (size_t i = 0; i < input_count; i++) names[i] = inputs[i].name;
    if (!attributes) attributes = flat_table(file, 0, NULL);
    const flat_ref input_names = flat_object_vector(file, input_count, names);
    const flat_ref output_names = flat_object_vector(file, 1, &output);
    push(g, &g->operators,
         FLAT_TABLE(file, flat_scalar(op), flat_scalar(op), flat_object(attributes),
                    flat_object(input_names), flat_object(output_names), flat_object(g->location)));
}

void tosa_locate(tosa_graph* g, const char* node_name) {
    g->location = 0;
    if (!node_name) return;
    const flat_ref text = flat_string(&g->file, node_name);
    g->location = FLAT_TABLE(&g->file, flat_object(text));
}

tosa_value tosa_add_operator(tosa_graph* g, tosa_op op, flat_ref attributes, tosa_value described,
                             size_t input_count, const tosa_value* inputs) {
    described.name = fresh_name(g);
    declare(g, described, 0);
    write_operator(g, op, attributes, described.name, input_count, inputs);
    return described;
}

tosa_value tosa_add_input(tosa_graph* g, tosa_value described) {
    described.name = make_name(g, TOSA_INPUT_NAME, (unsigned)g->inputs.count);
    declare(g, described, 0);
    push(g, &g->inputs, described.name);
    return described;
}

void tosa_add_output(tosa_graph* g, tosa_value x) {
    tosa_value output = x;
    output.name = make_name(g, TOSA_OUTPUT_NAME, (unsigned)g->outputs.count);
    declare(g, output, 0);
    write_operator(g, TOSA_IDENTITY, 0, output.name, 1, &x);
    push(g, &g->outputs, output.name);
}

void* tosa_add_constant(tosa_graph* g, tosa_value* value) {
    flat_buffer* file = &g->file;
    flat_ref data = 0;
    flat_vector(file, checked_bytes(g, *value), 1, &data);
    value->name = fresh_name(g);
    declare(g, *value, data);
    write_operator(g, TOSA_CONST, 0, value->name, 0, NULL);
    return g->status == TN_OK ? flat_elements(file, data) : NULL;
}

void tosa_encode(tn_dtype dtype, void* element, double number) {
    if (dtype == TN_F32) {
        *(float*)element = (float)number;
    } else if (dtype == TN_F16) {
        *(uint16_t*)element = tn_round_to_half(number, dtype);
    } else {
        tn_set_integer(dtype, element, 0, tn_truncate(number));
    }
}

static tosa_value single(tosa_graph* g, tn_dtype dtype, uint32_t rank, double number) {
    tosa_value value = tosa_any(dtype, (tosa_shape){rank, {1, 1, 1, 1, 1, 1}});
    if (!tn_dtype_is_float(dtype)) {
        value.range.min = value.range.max = tn_wrap(tn_truncate(number), dtype);
    }
    void* element = tosa_add_constant(g, &value);
    if (element) tosa_encode(dtype, element, number);
    return value;
}

tosa_value tosa_scalar(tosa_graph* g, tn_dtype dtype, double number) {
    return single(g, dtype, 1, number);
}

tosa_value tosa_like(tosa_graph* g, tosa_value x, double number) {
    return single(g, x.dtype, x.shape.rank, number);
}

tosa_value tosa_sizes(tosa_graph* g, uint32_t count, const int64_t* sizes) {
    flat_ref data = 0;
    void* elements = flat_vector(&g->file, count * sizeof *sizes, 1, &data);
    if (elements) memcpy(elements, sizes, count * sizeof *sizes);
    const tosa_value value = {fresh_name(g)};
    push(g, &g->shapes,
         FLAT_TABLE(&g->file, flat_object(value.name), flat_scalar(count), flat_object(data)));
    write_operator(g, TOSA_CONST_SHAPE, 0, value.name, 0, NULL);
    return value;
}

/// The one block of the one region, which TOSA wants called "main". It frees the lists.
static flat_ref write_region(tosa_graph* g) {
    flat_buffer* file = &g->file;
    const tosa_list* lists[] = {&g->operators, &g->tensors, &g->inputs, &g->outputs, &g->shapes};
    const flat_field name = flat_object(flat_string(file, "main"));
    flat_field fields[1 + TN_COUNT(lists)] = {name};
    for (size_t i = 0; i < TN_COUNT(lists); i++) {
        fields[1 + i] = flat_object(flat_object_vector(file, lists[i]->count, lists[i]->items));
        file->host->release(file->host, lists[i]->items);
    }
    const flat_ref block = flat_table(file, TN_COUNT(fields), fields);
    const flat_ref blocks = flat_object_vector(file, 1, &block);
    return FLAT_TABLE(file, name, flat_object(blocks));
}

tn_status tosa_finish(tosa_graph* g, tosa_file* out_file) {
    flat_buffer* file = &g->file;
    const flat_ref region = write_region(g);
    const flat_ref regions = flat_object_vector(file, 1, &region);
    const flat_field is_draft = flat_scalar(false);
    const flat_ref version =
        FLAT_TABLE(file, flat_scalar(1), flat_scalar(0), flat_scalar(0), is_draft);
    const flat_ref root = FLAT_TABLE(file, flat_object(version), flat_object(regions));
    const uint8_t* data = flat_finish(file, root, "TOSA");
    if (file->status == TN_NO_MEMORY) {
        g->status = tn_fail(g->why, TN_NO_MEMORY, "out of memory for the TOSA file");
    } else if (file->status != TN_OK) {
        tosa_refuse(g, "the partition needs more than the 2 GiB that a TOSA file holds");
    }
    if (g->status == TN_OK) {
        *out_file = (tosa_file){file->memory, data, file->size};
    } else {
        file->host->release(file->host, file->memory);
    }
    return g->status;
}
