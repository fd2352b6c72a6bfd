/// The extension `tenon._native`: the calls into libtenon, on Python's stable ABI.
///
/// Whatever may take long or wait is called with the GIL released, and the library never calls
/// Python, so its locks and the GIL cannot deadlock. A function that returns an object returns NULL
/// with an exception set.
#ifndef TENON_PYTHON_NATIVE_H
#define TENON_PYTHON_NATIVE_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <stdlib.h>
#include <tenon/tenon.h>

typedef struct module_state {
    PyTypeObject* block_type;
    PyTypeObject* compiled_type;
    PyTypeObject* context_type;
} module_state;

extern PyType_Spec block_spec;
extern PyType_Spec compiled_spec;
extern PyType_Spec context_spec;

/// The last step of deallocating an instance of one of these types.
void object_free(PyObject* object);

/// Raises the exception of `tenon._errors` that stands for `status`, and returns NULL.
PyObject* raise_status(tn_status status, const tn_message* why);

typedef struct result_memory {
    void* data;  ///< For `free`; or NULL.
    size_t capacity;
} result_memory;

/// Gives `memory` data for `bytes`: what it has, if that suits. Thread: any, without the GIL.
bool result_memory_fit(result_memory* memory, size_t bytes);

/// For each output of a context, at most one result's memory that the caller has dropped. The GIL
/// guards it, and it lives until it is closed and its results are gone.
typedef struct spares spares;

/// NULL for lack of memory, with no exception set.
spares* spares_new(uint32_t count);
void spares_close(spares* self);
/// The caller owns the data, which may be NULL.
result_memory spares_take(spares* self, uint32_t output);
/// Called before a run's results are adopted.
void spares_count_run(spares* self);

/// A buffer of `size` bytes that takes over `memory`; unless this fails.
PyObject* block_adopt(const module_state* state, spares* origin, uint32_t output,
                      result_memory memory, size_t size);

/// What the library has logged and Python has not yet heard, the newest first.
typedef _Atomic(struct notice*) notice_list;

/// A runtime's `log`, whose `user` is a `notice_list`. Thread: any, without the GIL.
void notices_add(void* list, tn_log_level level, const char* text);
/// Empties the list into `listener(is_notice, text)`, or into nothing if that is NULL.
bool notices_deliver(notice_list* list, PyObject* listener);

typedef struct compiled_object {
    PyObject base;
    tn_runtime* runtime;
    tn_model* model;
    tn_compiled* compiled;
    size_t memory_budget;
    uint32_t* result_outputs;  ///< The indices of the outputs that are not carried.
    uint32_t result_count;
    PyObject* contents;  ///< The bytes of a model that is not a file; or NULL.
    PyObject* listener;
    notice_list notices;
} compiled_object;

/// Follows each call into the library: delivers its notices, and raises its failure.
bool conclude_call(compiled_object* compiled, tn_status status, const tn_message* why);

/// The tuples that `_native.pyi` spells out.
PyObject* describe_text(const char* text);
PyObject* describe_shape(const tn_tensor* tensor);
PyObject* describe_model(const tn_model_info* info);
PyObject* describe_plan(const tn_plan* plan);
PyObject* describe_fallbacks(const tn_context* context);

/// A list of `describe(subject, index)` for each index below `count`.
PyObject* describe_each(const void* subject, uint32_t count,
                        PyObject* (*describe)(const void* subject, uint32_t index));

#endif
