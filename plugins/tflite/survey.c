#include "survey.h"

#include <string.h>

#include "liveness.h"
#include "ops/staging.h"
#include "unknown_ops.h"

typedef struct survey {
    const tn_host* host;
    tfl_file* file;
    uint32_t* queue;  ///< The subgraphs found so far, each once.
    uint32_t queued;
    bool* found;  ///< By subgraph.
    /// Tables may be shared, so a small file can describe a huge model. An honest one has fewer
    /// operators, operands and options than bytes. The survey goes through them twice.
    int64_t steps_left;
    bool is_one_graph;
    reader_unknown_ops unknown;
    reader_unsupported* unsupported;  ///< May be NULL.
    tn_status status;  ///< Of the first bad tensor or option; reported if all ops are known.
    tn_message why;
} survey;

static void enqueue(survey* self, int64_t subgraph) {
    if (subgraph < 0 || subgraph >= self->file->subgraphs.count) {
        self->file->buffer.damaged = true;
    } else if (!self->found[subgraph]) {
        self->found[subgraph] = true;
        self->queue[self->queued++] = (uint32_t)subgraph;
    }
}

static void enqueue_callees(survey* self, const tfl_builtin* builtin, const tfl_operator* source) {
    switch (builtin->options) {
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
        if (self->status != TN_OK || fb_byte(tensor, TENSOR_TYPE) == TFL_TYPE_RESOURCE) {
            continue;
        }
        tn_tensor type;
        self->status = tfl_tensor_type(tensor, &type, &self->why);
        if (!may_be_complex && fb_byte(tensor, TENSOR_TYPE) == TFL_TYPE_COMPLEX) {
            self->status =
                tn_decline(&self->why,
                           "tensor \"%s\" has type COMPLEX64, which is supported only on the way "
                           "from RFFT2D or CAST to REAL, IMAG, COMPLEX_ABS or CAST",
                           type.name);
        }
    }
}

static void note_unknown(survey* self, const tfl_operator* source, const char* node) {
    const bool custom = source->code == TFL_CUSTOM_CODE;
    const char* name = tfl_op_name(source);
    char label[sizeof self->unknown.ops->name];
    snprintf(label, sizeof label, "%s%s", custom ? "custom op " : "", name);
    if (!custom && !*name) snprintf(label, sizeof label, "builtin %d", source->code);
    reader_note_unknown(&self->unknown, label, custom, node);
    reader_note_missing_op(self->unsupported, *name ? name : label, custom);
}

/// An option that a later schema adds may change what the op computes.
static void visit_options(survey* self, const tfl_operator* source) {
    self->steps_left -= fb_field_count(source->options);
    const int field = tfl_later_option(source);
    if (field < 0 || self->status != TN_OK) return;
    self->status = tn_decline(&self->why,
                              "its options set field %d, which is newer than this reader. "
                              "Export the model with an earlier converter",
                              field);
}

static bool may_need_stages(survey* self, const tfl_subgraph* subgraph, const tfl_builtin* builtin,
                            fb_vector inputs) {
    if (builtin->emit == tfl_if || builtin->emit == tfl_while) return true;
    const tfl_halves* halves = tfl_halves_of(builtin);
    uint32_t bits = halves ? halves->deciding : tfl_traits_of(builtin).value_inputs;
    for (uint32_t each = 0; bits && each < inputs.count; each++, bits >>= 1) {
        const int64_t index = fb_int_at(inputs, each);
        if (!(bits & 1) || index == -1) continue;
        const fb_table tensor = fb_table_at(subgraph->tensors, index);
        if (!tfl_tensor_bytes(self->file, tensor).size) return true;
    }
    return false;
}

static void visit_operator(survey* self, const tfl_subgraph* subgraph, uint32_t index) {
    tfl_operator source = tfl_operator_at(self->file, subgraph, index);
    tfl_node_name room;
    const char* node = tfl_name_node(subgraph, index, &room);
    const bool was_good = self->status == TN_OK;
    visit_options(self, &source);
    const tfl_builtin* builtin = tfl_find_builtin(&source);
    visit_tensors(self, subgraph, source.inputs, tfl_takes_complex(builtin));
    visit_tensors(self, subgraph, source.outputs, tfl_takes_complex(builtin));
    self->status =
        reader_tolerate(self->unsupported, tfl_op_name(&source), self->status, &self->why);
    if (was_good && self->status != TN_OK) {
        const tn_message cause = self->why;
        tn_fail(&self->why, self->status, "%s at node \"%s\": %s", tfl_op_name(&source), node,
                cause.text);
    }
    if (builtin) {
        enqueue_callees(self, builtin, &source);
        if (may_need_stages(self, subgraph, builtin, source.inputs)) self->is_one_graph = false;
    } else if (source.code != TFL_CUSTOM_CODE ||
               !self->host->has_custom_op(self->host, source.custom_name)) {
        note_unknown(self, &source, node);
    }
}

static void visit_subgraph(survey* self, uint32_t index) {
    const tfl_subgraph subgraph = tfl_subgraph_at(self->file, index);
    visit_tensors(self, &subgraph, subgraph.inputs, false);
    visit_tensors(self, &subgraph, subgraph.outputs, false);
    self->status = reader_tolerate(self->unsupported, NULL, self->status, &self->why);
    bool* read = self->host->allocate(self->host, (size_t)subgraph.tensors.count + 1);
    if (!read) {
        self->status = tn_fail(&self->why, TN_NO_MEMORY, "out of memory for subgraph %u", index);
        return;
    }
    self->steps_left -= subgraph.tensors.count;
    tfl_mark_read(self->file, index, read, &self->steps_left);
    for (uint32_t each = 0; take_step(self) && each < subgraph.operators.count; each++) {
        if (tfl_is_needed(&subgraph, tfl_operator_at(self->file, &subgraph, each), read)) {
            visit_operator(self, &subgraph, each);
        }
    }
    self->host->release(self->host, read);
}

/// The first of a subgraph's first `limit` operators that has this handler; else one of code 0.
static tfl_operator find_operator(tfl_file* file, int64_t index, uint32_t limit,
                                  tfl_emit_op* emit) {
    const tfl_subgraph subgraph = tfl_subgraph_at(file, index);
    for (uint32_t each = 0; each < subgraph.operators.count && each < limit; each++) {
        tfl_operator source = tfl_operator_at(file, &subgraph, each);
        const tfl_builtin* builtin = tfl_find_builtin(&source);
        if (builtin && builtin->emit == emit) return source;
    }
    return (tfl_operator){0};
}

int64_t tfl_shared_initialiser(tfl_file* file, uint32_t entry) {
    if (file->signatures.count < 2 || find_operator(file, entry, UINT32_MAX, tfl_call_once).code ||
        !find_operator(file, entry, UINT32_MAX, tfl_var_handle).code) {
        return -1;
    }
    for (uint32_t index = 0; index < file->signatures.count; index++) {
        const int32_t other = fb_int(fb_table_at(file->signatures, index), SIGNATURE_SUBGRAPH);
        // Converters put the call first.
        const tfl_operator call = find_operator(file, other, 1, tfl_call_once);
        if (call.code) return fb_int(call.options, CALL_ONCE_SUBGRAPH);
    }
    return -1;
}

tn_status tfl_survey(const tn_host* host, tfl_file* file, uint32_t entry,
                     reader_unsupported* unsupported, bool* out_is_one_graph, tn_message* why) {
    const size_t count = file->subgraphs.count;
    uint32_t* queue = host->allocate(host, (count + 1) * (sizeof *queue + sizeof(bool)));
    if (!queue) return tn_fail(why, TN_NO_MEMORY, "out of memory for %zu subgraphs", count);
    survey self = {
        .host = host,
        .file = file,
        .unsupported = unsupported,
        .is_one_graph = true,
        .queue = queue,
        .found = (bool*)(queue + count),
        .steps_left = 2 * (int64_t)file->buffer.size,
    };
    enqueue(&self, entry);
    const int64_t initialiser = tfl_shared_initialiser(file, entry);
    if (initialiser >= 0) enqueue(&self, initialiser);
    for (uint32_t next = 0; next < self.queued && take_step(&self); next++) {
        visit_subgraph(&self, queue[next]);
    }
    host->release(host, queue);
    *out_is_one_graph = self.is_one_graph;

    TN_TRY(tfl_file_check(file, why));
    if (!unsupported) TN_TRY(reader_refuse_unknown(&self.unknown, "TFLite", why));
    if (self.status != TN_OK) *why = self.why;
    return self.status;
}
