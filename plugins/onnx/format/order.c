// A depth-first search with a stack of its own: a chain of nodes may be far deeper than C's.
#include "order.h"

#include "names.h"

typedef struct vertex {
    Onnx__NodeProto* node;
    enum { UNSEEN, WAITING, PLACED } state;
} vertex;

typedef struct frame {
    vertex* vertex;
    struct frame* below;
} frame;

typedef struct sorter {
    reader_arena arena;
    onnx_names producers;
    frame* top;
    tn_message* why;
} sorter;

static tn_status push(sorter* self, vertex* next) {
    frame* top = reader_allocate(&self->arena, 1, sizeof *top);
    if (!top) return onnx_no_memory(self->why);
    *top = (frame){next, self->top};
    self->top = top;
    return TN_OK;
}

/// The names that a subgraph defines. They hide those of the graphs around it.
typedef struct locals {
    onnx_names names;
    const struct locals* outer;
} locals;

static tn_status add_local(sorter* self, locals* scope, const char* name) {
    const bool added = onnx_names_set(&scope->names, &self->arena, onnx_text(name), scope);
    return added ? TN_OK : onnx_no_memory(self->why);
}

static tn_status find_locals(sorter* self, const Onnx__GraphProto* graph, locals* scope) {
    for (size_t index = 0; index < graph->n_input; index++) {
        TN_TRY(add_local(self, scope, graph->input[index]->name));
    }
    for (size_t index = 0; index < graph->n_initializer; index++) {
        TN_TRY(add_local(self, scope, graph->initializer[index]->name));
    }
    for (size_t index = 0; index < graph->n_node; index++) {
        const Onnx__NodeProto* node = graph->node[index];
        for (size_t output = 0; output < node->n_output; output++) {
            TN_TRY(add_local(self, scope, node->output[output]));
        }
    }
    return TN_OK;
}

/// A cycle is left as it is, and is reported when a node reads what is not there yet.
static tn_status push_producer(sorter* self, const locals* scope, const char* name) {
    for (; scope; scope = scope->outer) {
        if (onnx_names_find(&scope->names, name)) return TN_OK;
    }
    vertex* producer = onnx_names_find(&self->producers, name);
    return producer && producer->state == UNSEEN ? push(self, producer) : TN_OK;
}

/// A node also needs what its subgraphs read from around them.
static tn_status push_dependencies(sorter* self, const locals* scope, const Onnx__NodeProto* node) {
    for (size_t index = 0; index < node->n_input; index++) {
        TN_TRY(push_producer(self, scope, node->input[index]));
    }
    for (size_t index = 0; index < node->n_attribute; index++) {
        const Onnx__GraphProto* graph = node->attribute[index]->g;
        if (!graph) continue;
        locals inside = {.outer = scope};
        TN_TRY(find_locals(self, graph, &inside));
        for (size_t inner = 0; inner < graph->n_node; inner++) {
            TN_TRY(push_dependencies(self, &inside, graph->node[inner]));
        }
        for (size_t output = 0; output < graph->n_output; output++) {
            TN_TRY(push_producer(self, &inside, onnx_text(graph->output[output]->name)));
        }
    }
    return TN_OK;
}

/// Appends `root` to `sorted`, after all that it needs.
static tn_status place(sorter* self, vertex* root, Onnx__NodeProto** sorted, size_t* count) {
    TN_TRY(push(self, root));
    while (self->top) {
        vertex* current = self->top->vertex;
        if (current->state == UNSEEN) {
            current->state = WAITING;
            TN_TRY(push_dependencies(self, NULL, current->node));
            continue;
        }
        if (current->state == WAITING) sorted[(*count)++] = current->node;
        current->state = PLACED;
        self->top = self->top->below;
    }
    return TN_OK;
}

static tn_status sort(sorter* self, Onnx__NodeProto** nodes, size_t count) {
    vertex* vertices = reader_allocate(&self->arena, count, sizeof *vertices);
    if (!vertices) return onnx_no_memory(self->why);
    for (size_t index = 0; index < count; index++) {
        vertices[index].node = nodes[index];
        for (size_t output = 0; output < nodes[index]->n_output; output++) {
            const char* name = nodes[index]->output[output];
            if (*name && !onnx_names_set(&self->producers, &self->arena, name, &vertices[index])) {
                return onnx_no_memory(self->why);
            }
        }
    }
    size_t placed = 0;
    for (size_t index = 0; index < count; index++) {
        TN_TRY(place(self, &vertices[index], nodes, &placed));
    }
    return TN_OK;
}

tn_status onnx_sort_nodes(const tn_host* host, Onnx__NodeProto** nodes, size_t count,
                          tn_message* why) {
    sorter self = {.arena = {.host = host}, .why = why};
    const tn_status status = sort(&self, nodes, count);
    reader_arena_release(&self.arena);
    return status;
}
