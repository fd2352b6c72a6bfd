/// The memory of one result, which a NumPy array is laid over.
#include "native.h"

typedef struct block_object {
    PyObject base;
    void* data;
    size_t size;
} block_object;

PyObject* block_adopt(const module_state* state, void* data, size_t size) {
    block_object* self = (block_object*)PyType_GenericAlloc(state->block_type, 0);
    if (!self) return NULL;
    self->data = data;
    self->size = size;
    return &self->base;
}

static int get_buffer(PyObject* object, Py_buffer* view, int flags) {
    const block_object* self = (block_object*)object;
    return PyBuffer_FillInfo(view, object, self->data, (Py_ssize_t)self->size, false, flags);
}

static void deallocate(PyObject* object) {
    free(((block_object*)object)->data);
    object_free(object);
}

static PyType_Slot slots[] = {{Py_bf_getbuffer, get_buffer}, {Py_tp_dealloc, deallocate}, {0}};

PyType_Spec block_spec = {"tenon._native.Block", sizeof(block_object), 0,
                          Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
