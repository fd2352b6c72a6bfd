// A plugin with one custom op, "ShowAttributes", whose u8 output is its attributes as text.
#include <string.h>
#include <tenon/kit.h>

enum { TEXT_BYTES = 512 };

static void write_attribute(const tn_attribute* attribute, FILE* text) {
    fprintf(text, "%s=", attribute->name);
    for (size_t index = 0; index < attribute->count; index++) {
        if (attribute->type == TN_ATTRIBUTE_INTS) {
            fprintf(text, "%lldi", (long long)((const int64_t*)attribute->values)[index]);
        } else if (attribute->type == TN_ATTRIBUTE_FLOATS) {
            fprintf(text, "%gf", ((const float*)attribute->values)[index]);
        } else {
            fputc(((const char*)attribute->values)[index], text);
        }
    }
    fputc(' ', text);
}

static tn_status run(const tn_node* node, const tn_execution* execution, tn_message* why) {
    memset(execution->outputs[0]->data, 0, TEXT_BYTES);
    FILE* text = fmemopen(execution->outputs[0]->data, TEXT_BYTES, "w");
    if (!text) return tn_fail(why, TN_NO_MEMORY, "out of memory");
    for (uint32_t index = 0; index < node->custom->attribute_count; index++) {
        write_attribute(node->custom->attributes[index], text);
    }
    fclose(text);
    return TN_OK;
}

static tn_status infer(const tn_node* node, tn_tensor* const* outputs, tn_message* why) {
    if (node->output_count != 1 || outputs[0]->dtype != TN_U8) {
        return tn_fail(why, TN_INVALID, "ShowAttributes has one u8 output");
    }
    outputs[0]->rank = 1;
    outputs[0]->dims[0] = TEXT_BYTES;
    return TN_OK;
}

static const void* extension(const char* id) {
    static const char* const names[] = {"ShowAttributes", NULL};
    static const tn_custom_op_extension custom = {sizeof custom, names, infer};
    return strcmp(id, TN_EXTENSION_CUSTOM_OP) == 0 ? &custom : NULL;
}

static const tn_kit_op ops[] = {{TN_OP_CUSTOM, .run = run}};

TN_KIT_BACKEND(ops, .id = "tflite-attributes", .extension = extension)
