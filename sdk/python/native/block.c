/// The memory of one result, which a NumPy array is laid over; and its reuse by a later run.
///
/// A decoder's caches are each a little larger than the last. From `malloc` they would be fresh
/// pages at every step, and faulting those in takes three times as long as filling them.
#include "native.h"

/// A cache line, which also suits every vector load.
enum { ALIGNMENT = 64 };

struct spares {
    size_t references;
    uint64_t runs;
    uint32_t count;
    result_memory outputs[];  ///< The capacity is the last result's, even where there is no data.
};

typedef struct block_object {
    PyObject base;
    result_memory memory;
    size_t size;
    spares* origin;
    uint32_t output;
    uint64_t run;
} block_object;

spares* spares_new(uint32_t count) {
    spares* self = PyMem_Calloc(1, sizeof *self + count * sizeof self->outputs[0]);
    if (self) *self = (spares){.references = 1, .count = count};
    return self;
}

static void spares_drop(spares* self) {
    if (--self->references == 0) PyMem_Free(self);
}

void spares_close(spares* self) {
    if (!self) return;
    for (uint32_t i = 0; i < self->count; i++) {
        free(self->outputs[i].data);
        self->outputs[i] = (result_memory){0};
    }
    spares_drop(self);
}

result_memory spares_take(spares* self, uint32_t output) {
    const result_memory taken = self->outputs[output];
    self->outputs[output].data = NULL;
    return taken;
}

void spares_count_run(spares* self) {
    self->runs++;
}

bool result_memory_fit(result_memory* memory, size_t bytes) {
    const size_t before = memory->capacity;
    if (bytes >= before || bytes + ALIGNMENT < before / 4 * 3) {
        free(memory->data);
        // A result that has grown a little is likely to go on growing.
        const size_t room = bytes >= before && bytes / 2 < before ? bytes / 4 : 0;
        *memory = (result_memory){NULL, ((bytes + room) / ALIGNMENT + 1) * ALIGNMENT};
    }
    if (!memory->data) memory->data = aligned_alloc(ALIGNMENT, memory->capacity);
    return memory->data != NULL;
}

PyObject* block_adopt(const module_state* state, spares* origin, uint32_t output,
                      result_memory memory, size_t size) {
    block_object* self = (block_object*)PyType_GenericAlloc(state->block_type, 0);
    if (!self) return NULL;
    *self = (block_object){self->base, memory, size, origin, output, origin->runs};
    origin->references++;
    free(spares_take(origin, output).data);
    origin->outputs[output].capacity = memory.capacity;
    return &self->base;
}

static int get_buffer(PyObject* object, Py_buffer* view, int flags) {
    const block_object* self = (block_object*)object;
    return PyBuffer_FillInfo(view, object, self->memory.data, (Py_ssize_t)self->size, false, flags);
}

static void deallocate(PyObject* object) {
    const block_object* self = (block_object*)object;
    result_memory* spare = &self->origin->outputs[self->output];
    // It is kept only if a later run had a result of its size, so one large request leaves nothing.
    if (!spare->data && spare->capacity == self->memory.capacity &&
        self->run != self->origin->runs) {
        spare->data = self->memory.data;
    } else {
        free(self->memory.data);
    }
    spares_drop(self->origin);
    object_free(object);
}

static PyType_Slot slots[] = {{Py_bf_getbuffer, get_buffer}, {Py_tp_dealloc, deallocate}, {0}};

PyType_Spec block_spec = {"tenon._native.Block", sizeof(block_object), 0,
                          Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
