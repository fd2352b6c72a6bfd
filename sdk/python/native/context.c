/// `Context`: runs and plans. A call gives up the GIL once, as taking it back can mean waiting for
/// another thread's whole time slice. So results are allocated here, and become arrays afterwards.
#include <pthread.h>

#include "native.h"

typedef struct context_object {
    PyObject base;
    compiled_object* compiled;
    const tn_model_info* model;
    tn_context* context;
    spares* spares;
    pthread_mutex_t lock;  ///< Makes threads take turns. Nobody waits for it with the GIL.
} context_object;

/// An input with the view that keeps its data in place, or an output that owns its memory.
typedef struct operand {
    tn_tensor tensor;  ///< All zeros for an input that is left out.
    Py_buffer view;
    result_memory memory;
} operand;

typedef struct call {
    const module_state* state;
    uint32_t input_count;   ///< The model's, or 0 for a plan without inputs.
    uint32_t output_count;  ///< Of those that are not carried.
    operand* inputs;
    operand* outputs;
    spares* spares;
} call;

/// The caller has seen to the type: a buffer's format has no code for bf16.
static bool borrow_input(PyObject* array, const tn_model_info* model, uint32_t index,
                         operand* input) {
    const tn_tensor* declared = model->inputs[index];
    Py_buffer* view = &input->view;
    if (PyObject_GetBuffer(array, view, PyBUF_ND) != 0) return false;
    if (view->ndim > TN_MAX_RANK || (size_t)view->itemsize != tn_dtype_size(declared->dtype)) {
        tn_message why;
        tn_message wanted;
        tn_symbols_describe(tn_symbols_at(model->input_symbols, index), declared, &wanted);
        tn_fail(&why, TN_INVALID,
                "input \"%s\" needs %s; it was given %d axes of %zd-byte elements",
                declared->name ? declared->name : "", wanted.text, view->ndim, view->itemsize);
        return raise_status(TN_INVALID, &why);
    }
    input->tensor = (tn_tensor){sizeof input->tensor, declared->dtype, (uint32_t)view->ndim,
                                .data = view->len ? view->buf : NULL};
    for (int axis = 0; axis < view->ndim; axis++) input->tensor.dims[axis] = view->shape[axis];
    return true;
}

/// `end_call` follows, even if this fails.
static bool begin_call(const context_object* self, PyObject* arrays, call* out_call) {
    *out_call = (call){PyType_GetModuleState(Py_TYPE((PyObject*)self))};
    const Py_ssize_t count = PyList_Size(arrays);
    if (count != 0 && count != self->model->input_count) {
        return PyErr_Format(PyExc_TypeError, "give a list of %u arrays", self->model->input_count);
    }
    const uint32_t result_count = self->compiled->result_count;
    operand* operands = PyMem_Calloc((size_t)count + result_count, sizeof *operands);
    if (!operands) return PyErr_NoMemory();
    *out_call = (call){out_call->state, (uint32_t)count,  result_count,
                       operands,        operands + count, self->spares};
    for (uint32_t i = 0; i < count; i++) {
        PyObject* array = PyList_GetItem(arrays, i);
        if (array == Py_None) continue;
        if (!array || !borrow_input(array, self->model, i, &operands[i])) return false;
    }
    return true;
}

static void end_call(const call* ended) {
    for (uint32_t i = 0; i < ended->input_count; i++) PyBuffer_Release(&ended->inputs[i].view);
    for (uint32_t i = 0; i < ended->output_count; i++) free(ended->outputs[i].memory.data);
    PyMem_Free(ended->inputs);
}

static tn_status set_inputs(tn_context* context, const call* current, tn_message* why) {
    for (uint32_t i = 0; i < current->input_count; i++) {
        const tn_tensor* input = &current->inputs[i].tensor;
        if (input->struct_size) TN_TRY(tn_context_set_input(context, i, input, why));
    }
    return TN_OK;
}

static tn_status specialise(tn_context* context, const call* current, const tn_plan** out_plan,
                            tn_message* why) {
    TN_TRY(set_inputs(context, current, why));
    return tn_context_plan(context, out_plan, why);
}

/// Leaves the context with the inputs' shapes alone, as their memory may go after the call.
static void withdraw_inputs(tn_context* context, const call* current) {
    for (uint32_t i = 0; i < current->input_count; i++)
        tn_context_set_input(context, i, NULL, NULL);
}

static tn_status allocate_results(const context_object* self, const call* current,
                                  tn_message* why) {
    // The runtime does not count memory that it is given, but a model must not escape by that.
    size_t room = self->compiled->memory_budget ? self->compiled->memory_budget : SIZE_MAX;
    for (uint32_t i = 0; i < current->output_count; i++) {
        const uint32_t output = self->compiled->result_outputs[i];
        tn_tensor* result = &current->outputs[i].tensor;
        *result = *tn_context_output(self->context, output);
        const size_t bytes = tn_tensor_bytes(result);
        result_memory* memory = &current->outputs[i].memory;
        if (bytes > room || !result_memory_fit(memory, bytes)) {
            return tn_fail(why, TN_NO_MEMORY, "the %zu bytes of output %u do not fit in %s", bytes,
                           i, bytes <= room ? "memory" : "the memory budget");
        }
        room -= bytes;
        TN_TRY(tn_context_set_output(self->context, output, memory->data, memory->capacity, why));
    }
    return TN_OK;
}

static tn_status compute_then_copy(context_object* self, const call* current, tn_message* why) {
    TN_TRY(set_inputs(self->context, current, why));
    const uint32_t* outputs = self->compiled->result_outputs;
    for (uint32_t i = 0; i < current->output_count; i++) {
        TN_TRY(tn_context_set_output(self->context, outputs[i], NULL, 0, why));
    }
    TN_TRY(tn_context_run(self->context, why));
    TN_TRY(allocate_results(self, current, why));
    for (uint32_t i = 0; i < current->output_count; i++) {
        const operand* result = &current->outputs[i];
        memcpy(result->memory.data, result->tensor.data, tn_tensor_bytes(&result->tensor));
    }
    return TN_OK;
}

static tn_status compute(context_object* self, const call* current, tn_message* why) {
    uint32_t left_out = 0;
    while (left_out < current->input_count && !current->inputs[left_out].tensor.struct_size)
        left_out++;
    // The shapes are known only after the run where data decides them, and where no input is set,
    // as a plan would then be that of the last run.
    if (self->model->has_stages || (left_out && left_out == current->input_count)) {
        return compute_then_copy(self, current, why);
    }
    TN_TRY(specialise(self->context, current, NULL, why));
    TN_TRY(allocate_results(self, current, why));
    return tn_context_run(self->context, why);
}

static PyObject* hand_over_result(const void* subject, uint32_t index) {
    const call* current = subject;
    const tn_tensor* result = &current->outputs[index].tensor;
    result_memory* memory = &current->outputs[index].memory;
    PyObject* block =
        block_adopt(current->state, current->spares, index, *memory, tn_tensor_bytes(result));
    if (!block) return NULL;
    memory->data = NULL;
    return Py_BuildValue("NiN", describe_shape(result), result->dtype, block);
}

static PyObject* run(PyObject* object, PyObject* arrays) {
    context_object* self = (context_object*)object;
    PyObject* results = NULL;
    call current;
    if (begin_call(self, arrays, &current)) {
        for (uint32_t i = 0; i < current.output_count; i++) {
            current.outputs[i].memory = spares_take(self->spares, i);
        }
        tn_message why;
        PyThreadState* thread = PyEval_SaveThread();
        pthread_mutex_lock(&self->lock);
        const tn_status status = compute(self, &current, &why);
        withdraw_inputs(self->context, &current);
        pthread_mutex_unlock(&self->lock);
        PyEval_RestoreThread(thread);
        if (conclude_call(self->compiled, status, &why)) {
            spares_count_run(self->spares);
            results = describe_each(&current, current.output_count, hand_over_result);
        }
    }
    end_call(&current);
    return results;
}

static PyObject* plan(PyObject* object, PyObject* arrays) {
    context_object* self = (context_object*)object;
    PyObject* description = NULL;
    call current;
    if (begin_call(self, arrays, &current)) {
        tn_message why;
        const tn_plan* made = NULL;
        PyThreadState* thread = PyEval_SaveThread();
        pthread_mutex_lock(&self->lock);
        const tn_status status = specialise(self->context, &current, &made, &why);
        withdraw_inputs(self->context, &current);
        PyEval_RestoreThread(thread);
        // The lock is still held, as the next run may end the plan's life.
        if (status == TN_OK) description = describe_plan(made);
        pthread_mutex_unlock(&self->lock);
        if (!PyErr_Occurred() && !conclude_call(self->compiled, status, &why)) {
            Py_CLEAR(description);
        }
    }
    end_call(&current);
    return description;
}

static PyObject* fallbacks(PyObject* object, PyObject* nothing) {
    (void)nothing;
    context_object* self = (context_object*)object;
    PyThreadState* thread = PyEval_SaveThread();
    pthread_mutex_lock(&self->lock);
    PyEval_RestoreThread(thread);
    PyObject* list = describe_fallbacks(self->context);
    pthread_mutex_unlock(&self->lock);
    return list;
}

static PyObject* reset(PyObject* object, PyObject* nothing) {
    (void)nothing;
    context_object* self = (context_object*)object;
    PyThreadState* thread = PyEval_SaveThread();
    pthread_mutex_lock(&self->lock);
    tn_context_reset(self->context);
    pthread_mutex_unlock(&self->lock);
    PyEval_RestoreThread(thread);
    return Py_NewRef(Py_None);
}

static PyObject* truncate_state(PyObject* object, PyObject* number) {
    context_object* self = (context_object*)object;
    const long long length = PyLong_AsLongLong(number);
    if (PyErr_Occurred()) return NULL;
    tn_message why;
    PyThreadState* thread = PyEval_SaveThread();
    pthread_mutex_lock(&self->lock);
    const tn_status status = tn_context_truncate(self->context, length, &why);
    pthread_mutex_unlock(&self->lock);
    PyEval_RestoreThread(thread);
    return conclude_call(self->compiled, status, &why) ? Py_NewRef(Py_None) : NULL;
}

static PyObject* take_state(PyObject* object, PyObject* other) {
    if (Py_TYPE(other) != Py_TYPE(object)) return PyErr_Format(PyExc_TypeError, "give a context");
    if (other == object) return Py_NewRef(Py_None);
    context_object* self = (context_object*)object;
    context_object* from = (context_object*)other;
    // Two threads that take each other's state lock in the same order.
    const bool is_first = (uintptr_t)self < (uintptr_t)from;
    tn_message why;
    PyThreadState* thread = PyEval_SaveThread();
    pthread_mutex_lock(&(is_first ? self : from)->lock);
    pthread_mutex_lock(&(is_first ? from : self)->lock);
    const tn_status status = tn_context_take_state(self->context, from->context, &why);
    pthread_mutex_unlock(&from->lock);
    pthread_mutex_unlock(&self->lock);
    PyEval_RestoreThread(thread);
    return conclude_call(self->compiled, status, &why) ? Py_NewRef(Py_None) : NULL;
}

static PyObject* cancel(PyObject* object, PyObject* nothing) {
    (void)nothing;
    context_object* self = (context_object*)object;
    tn_context_cancel(self->context);
    return Py_NewRef(Py_None);
}

static PyObject* create(PyTypeObject* type, PyObject* arguments, PyObject* keywords) {
    static char* names[] = {"compiled", NULL};
    const module_state* state = PyType_GetModuleState(type);
    PyObject* compiled;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "O!", names, state->compiled_type,
                                     &compiled)) {
        return NULL;
    }
    context_object* self = (context_object*)PyType_GenericAlloc(type, 0);
    if (!self) return NULL;
    self->compiled = (compiled_object*)Py_NewRef(compiled);
    self->model = tn_model_describe(self->compiled->model);
    pthread_mutex_init(&self->lock, NULL);
    self->spares = spares_new(self->compiled->result_count);
    tn_message why;
    const tn_status status = self->spares
                                 ? tn_context_create(self->compiled->compiled, &self->context, &why)
                                 : tn_fail(&why, TN_NO_MEMORY, "out of memory");
    if (!conclude_call(self->compiled, status, &why)) Py_CLEAR(self);
    return (PyObject*)self;
}

static void deallocate(PyObject* object) {
    context_object* self = (context_object*)object;
    // Only a thread that a fork has left behind can hold the lock, in the middle of a run.
    if (pthread_mutex_trylock(&self->lock) == 0) {
        pthread_mutex_unlock(&self->lock);
        PyThreadState* thread = PyEval_SaveThread();
        tn_context_release(self->context);
        PyEval_RestoreThread(thread);
        pthread_mutex_destroy(&self->lock);
    }
    spares_close(self->spares);
    Py_DECREF(&self->compiled->base);
    object_free(object);
}

static PyMethodDef methods[] = {
    {"run", run, METH_O},
    {"plan", plan, METH_O},
    {"fallbacks", fallbacks, METH_NOARGS},
    {"reset", reset, METH_NOARGS},
    {"truncate", truncate_state, METH_O},
    {"take_state", take_state, METH_O},
    {"cancel", cancel, METH_NOARGS},
    {0},
};

static PyType_Slot slots[] = {
    {Py_tp_new, create},
    {Py_tp_dealloc, deallocate},
    {Py_tp_methods, methods},
    {0},
};

PyType_Spec context_spec = {"tenon._native.Context", sizeof(context_object), 0, 0, slots};
