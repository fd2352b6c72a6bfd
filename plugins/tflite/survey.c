#include "survey.h"

#include <string.h>

#include "builtins.h"

// As many as a message has room for.
enum { MAX_UNKNOWN_OPS = 48 };

typedef struct unknown_op {
    int32_t code;
    const char* name;
    uint32_t count;
    char first_node[128];
} unknown_op;

typedef struct survey {
    const tn_host* host;
    tfl_file* file;
    uint32_t* queue;  ///< The subgraphs found so far, each once.
    uint32_t queued;
    bool* found;  ///< By subgraph.
    /// Tables may be shared, so a small file can describe a huge model. An honest one has fewer
    /// operators and operands than bytes.
    int64_t steps_left;
    unknown_op unknown[MAX_UNKNOWN_OPS];
    uint32_t unknown_count;
    tn_status tensor_status;  ///< Of the first bad tensor, which is reported if all ops are known.
    tn_message tensor_why;
} survey;

static void enqueue(survey* self, int64_t subgraph) {
    if (subgraph < 0 || subgraph >= self->file->subgraphs.count) {
        self->file->buffer.damaged = true;
    } else if (!self->found[subgraph]) {
        self->found[subgraph] = true;
        self->queue[self->queued++] = (uint32_t)subgraph;
    }
}

static void enqueue_callees(survey* self, const tfl_operator* source) {
    switch (source->builtin->options) {
        case OPTIONS_IF:
            enqueue(self, fb_int(source->options, IF_THEN));
            enqueue(self, fb_int(source->options, IF_ELSE));
            break;
        case OPTIONS_WHILE:
            enqueue(self, fb_int(source->options, WHILE_CONDITION));
            enqueue(self, fb_int(source->options, WHILE_BODY));
            break;
        case OPTIONS_CALL_ONCE: enqueue(self, fb_int(source->options, CALL_ONCE_SUBGRAPH)); break;
        case OPTIONS_COMPOSITE:
            enqueue(self, fb_int(source->options, COMPOSITE_DECOMPOSITION));
            break;
        default: break;
    }
}

static bool take_step(survey* self) {
    if (--self->steps_left < 0) self->file->buffer.damaged = true;
    return !self->file->buffer.damaged;
}

static void visit_tensors(survey* self, const tfl_subgraph* subgraph, fb_vector indices,
                          bool may_be_complex) {
    for (uint32_t each = 0; each < indices.count && take_step(self); each++) {
        const int64_t index = fb_int_at(indices, each);
        if (index == -1) continue;
        const fb_table tensor = fb_table_at(subgraph->tensors, index);
        tfl_tensor_bytes(self->file, tensor);
        if (self->tensor_status != TN_OK || fb_byte(tensor, TENSOR_TYPE) == TFL_TYPE_RESOURCE) {
            continue;
        }
        tn_tensor type;
        self->tensor_status = tfl_tensor_type(tensor, &type, &self->tensor_why);
        if (!may_be_complex && fb_byte(tensor, TENSOR_TYPE) == TFL_TYPE_COMPLEX) {
            self->tensor_status =
                tn_decline(&self->tensor_why,
                           "tensor \"%s\" has type COMPLEX64, which is supported only on the way "
                           "from RFFT2D to REAL, IMAG or COMPLEX_ABS",
                           type.name);
        }
    }
}

static void note_unknown(survey* self, const tfl_operator* source, const char* node) {
    for (uint32_t index = 0; index < self->unknown_count; index++) {
        unknown_op* known = &self->unknown[index];
        if (known->code == source->code && strcmp(known->name, source->name) == 0) {
            known->count++;
            return;
        }
    }
    if (self->unknown_count == MAX_UNKNOWN_OPS) return;
    unknown_op* added = &self->unknown[self->unknown_count++];
    *added = (unknown_op){.code = source->code, .name = source->name, .count = 1};
    snprintf(added->first_node, sizeof added->first_node, "%s", node);
}

static void visit_subgraph(survey* self, uint32_t index) {
    const tfl_subgraph subgraph = tfl_subgraph_at(self->file, index);
    visit_tensors(self, &subgraph, subgraph.inputs, false);
    visit_tensors(self, &subgraph, subgraph.outputs, false);
    for (uint32_t each = 0; each < subgraph.operators.count && take_step(self); each++) {
        const tfl_operator source = tfl_operator_at(self->file, &subgraph, each);
        tfl_node_name room;
        const char* node = tfl_name_node(&subgraph, each, &room);
        const bool tensors_were_good = self->tensor_status == TN_OK;
        visit_tensors(self, &subgraph, source.inputs, tfl_takes_complex(source.builtin));
        visit_tensors(self, &subgraph, source.outputs, tfl_takes_complex(source.builtin));
        if (tensors_were_good && self->tensor_status != TN_OK) {
            const tn_message cause = self->tensor_why;
            tn_fail(&self->tensor_why, self->tensor_status, "%s at node \"%s\": %s", source.name,
                    node, cause.text);
        }
        if (source.builtin) {
            enqueue_callees(self, &source);
        } else if (source.code != TFL_CUSTOM_CODE ||
                   !self->host->has_custom_op(self->host, source.name)) {
            note_unknown(self, &source, node);
        }
    }
}

TN_PRINTF(2)
static void append(tn_message* message, const char* format, ...) {
    const size_t used = strlen(message->text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message->text + used, sizeof message->text - used, format, arguments);
    va_end(arguments);
}

static tn_status refuse_unknown(const survey* self, tn_message* why) {
    // The more ops there are, the shorter the node names, so that no op is cut off.
    enum { ROOM_FOR_NODE_NAMES = 600 };
    const int name_length = ROOM_FOR_NODE_NAMES / (int)self->unknown_count;
    bool any_custom = false;
    tn_decline(why, "the model has TFLite ops that Tenon does not support:");
    for (uint32_t index = 0; index < self->unknown_count; index++) {
        const unknown_op* op = &self->unknown[index];
        const bool custom = op->code == TFL_CUSTOM_CODE;
        any_custom |= custom;
        append(why, "%s %s%s", index ? "," : "", custom ? "custom op " : "", op->name);
        if (!custom && !*op->name) append(why, "builtin %d", op->code);
        append(why, " (node \"%.*s\"", name_length, op->first_node);
        if (op->count > 1) append(why, " and %u more", op->count - 1);
        append(why, ")");
    }
    append(why, ". Export the model without them%s.",
           any_custom ? ", or load a plugin that defines the custom ops" : "");
    return TN_UNSUPPORTED;
}

tn_status tfl_survey(const tn_host* host, tfl_file* file, uint32_t entry, tn_message* why) {
    const size_t count = file->subgraphs.count;
    uint32_t* queue = host->allocate(host, (count + 1) * (sizeof *queue + sizeof(bool)));
    if (!queue) return tn_fail(why, TN_NO_MEMORY, "out of memory for %zu subgraphs", count);
    survey self = {
        .host = host,
        .file = file,
        .queue = queue,
        .found = (bool*)(queue + count),
        .steps_left = (int64_t)file->buffer.size,
    };
    enqueue(&self, entry);
    for (uint32_t next = 0; next < self.queued; next++) visit_subgraph(&self, queue[next]);
    host->release(host, queue);

    TN_TRY(tfl_file_check(file, why));
    if (self.unknown_count > 0) return refuse_unknown(&self, why);
    if (self.tensor_status != TN_OK) *why = self.tensor_why;
    return self.tensor_status;
}
