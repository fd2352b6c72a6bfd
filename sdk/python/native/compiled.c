/// `Compiled`: a model, loaded into a runtime of its own and compiled.
#include <tenon/kit/tuning.h>

#include "native.h"

/// What the constructor was asked for. Its texts belong to the call's arguments, which are all
/// immutable, and its arrays to itself.
typedef struct request {
    const char* source;  ///< A path, or the model itself.
    Py_ssize_t source_size;
    const char* signature;
    const char* tuning_path;
    tn_runtime_options runtime;
    uint32_t named_plugins;  ///< How many of its paths, from the first on, the user gave.
    tn_compile_options compile;
    tn_pin* pins;
    tn_carry* carries;
} request;

static bool read_texts(PyObject* tuple, const char* const** out_texts, uint32_t* out_count) {
    *out_count = (uint32_t)PyTuple_Size(tuple);
    const char** texts = PyMem_Calloc(*out_count, sizeof *texts);
    *out_texts = texts;
    if (!texts) return PyErr_NoMemory();
    for (uint32_t i = 0; i < *out_count; i++) {
        if (!PyArg_Parse(PyTuple_GetItem(tuple, i), "y", &texts[i])) return false;
    }
    return true;
}

static bool read_pins(PyObject* tuple, request* asked) {
    asked->compile.pin_count = (uint32_t)PyTuple_Size(tuple);
    const tn_pin** pointers = PyMem_Calloc(asked->compile.pin_count, sizeof *pointers);
    asked->compile.pins = pointers;
    asked->pins = PyMem_Calloc(asked->compile.pin_count, sizeof *asked->pins);
    if (!pointers || !asked->pins) return PyErr_NoMemory();
    for (uint32_t i = 0; i < asked->compile.pin_count; i++) {
        tn_pin* pin = &asked->pins[i];
        pin->struct_size = sizeof *pin;
        pointers[i] = pin;
        if (!PyArg_ParseTuple(PyTuple_GetItem(tuple, i), "sIsI", &pin->name, &pin->occurrence,
                              &pin->backend, &pin->stage)) {
            return false;
        }
    }
    return true;
}

static bool read_carries(PyObject* tuple, request* asked) {
    asked->compile.carry_count = (uint32_t)PyTuple_Size(tuple);
    const tn_carry** pointers = PyMem_Calloc(asked->compile.carry_count, sizeof *pointers);
    asked->compile.carries = pointers;
    asked->carries = PyMem_Calloc(asked->compile.carry_count, sizeof *asked->carries);
    if (!pointers || !asked->carries) return PyErr_NoMemory();
    for (uint32_t i = 0; i < asked->compile.carry_count; i++) {
        tn_carry* carry = &asked->carries[i];
        carry->struct_size = sizeof *carry;
        pointers[i] = carry;
        if (!PyArg_ParseTuple(PyTuple_GetItem(tuple, i), "ss", &carry->output, &carry->input)) {
            return false;
        }
    }
    return true;
}

/// A converter for "O&". An empty path is none.
static int read_path(PyObject* bytes, void* out_path) {
    const char** path = out_path;
    if (!PyArg_Parse(bytes, "y", path)) return false;
    if (!**path) *path = NULL;
    return true;
}

static bool read_request(compiled_object* self, PyObject* arguments, PyObject* keywords,
                         request* asked) {
    static char* names[] = {"listener",   "source",        "is_file",
                            "signature",  "plugins",       "isolate",
                            "timeout_ms", "memory_budget", "backends",
                            "device",     "threads",       "strict",
                            "measure",    "fast_math",     "fp16",
                            "options",    "cache",         "tuning_path",
                            "tuning",     "pins",          "max_specialisations",
                            "carry",      "seed",          "bf16",
                            "user_cache", "named_plugins", NULL};
    tn_runtime_options* runtime = &asked->runtime;
    tn_compile_options* compile = &asked->compile;
    PyObject *listener, *source, *plugins, *options, *pins, *carry;
    int is_file, isolate, strict, measure, fast_math, fp16, bf16, user_cache;
    Py_ssize_t memory_budget, tuning_size;
    unsigned long long seed;
    if (!PyArg_ParseTupleAndKeywords(
            arguments, keywords, "OSpzO!pInzzIppppO!O&O&y#O!IO!KppI", names, &listener, &source,
            &is_file, &asked->signature, &PyTuple_Type, &plugins, &isolate,
            &runtime->isolation_timeout_ms, &memory_budget, &compile->backends, &compile->device,
            &compile->thread_count, &strict, &measure, &fast_math, &fp16, &PyTuple_Type, &options,
            read_path, &compile->cache_directory, read_path, &asked->tuning_path,
            &compile->tuning_data, &tuning_size, &PyTuple_Type, &pins,
            &compile->max_specialisations, &PyTuple_Type, &carry, &seed, &bf16, &user_cache,
            &asked->named_plugins)) {
        return false;
    }
    self->listener = Py_NewRef(listener);
    self->contents = is_file ? NULL : Py_NewRef(source);
    asked->source = PyBytes_AsString(source);
    asked->source_size = PyBytes_Size(source);
    runtime->flags =
        (isolate ? TN_RUNTIME_ISOLATE : 0) | (user_cache ? 0 : TN_RUNTIME_NO_USER_CACHE);
    runtime->memory_budget = self->memory_budget = (size_t)memory_budget;
    compile->flags = (strict ? TN_COMPILE_STRICT : 0) | (measure ? TN_COMPILE_MEASURE : 0) |
                     TN_COMPILE_USER_CACHE;
    compile->allow = (fast_math ? TN_ALLOW_FAST_MATH : 0) | (fp16 ? TN_ALLOW_FP16 : 0) |
                     (bf16 ? TN_ALLOW_BF16 : 0);
    compile->seed = seed;
    compile->tuning_size = (size_t)tuning_size;
    if (!asked->tuning_path) compile->tuning_data = NULL;
    return read_texts(plugins, &runtime->plugin_paths, &runtime->plugin_path_count) &&
           read_texts(options, &compile->options, &compile->option_count) &&
           read_pins(pins, asked) && read_carries(carry, asked);
}

static void release_request(request* asked) {
    PyMem_Free((void*)asked->runtime.plugin_paths);
    PyMem_Free((void*)asked->compile.options);
    PyMem_Free((void*)asked->compile.pins);
    PyMem_Free(asked->pins);
    PyMem_Free((void*)asked->compile.carries);
    PyMem_Free(asked->carries);
}

/// A runtime only lists a bad plugin, but one that was asked for by name must load.
static tn_status check_named_plugins(tn_runtime* runtime, const request* asked, tn_message* why) {
    const tn_plugin_info* plugin;
    for (uint32_t index = 0; (plugin = tn_runtime_plugin(runtime, index)); index++) {
        for (uint32_t i = 0; plugin->rejection && i < asked->named_plugins; i++) {
            const bool is_named = strcmp(plugin->path, asked->runtime.plugin_paths[i]) == 0;
            if (is_named) return tn_fail(why, TN_INVALID, "%s", plugin->rejection);
        }
    }
    return TN_OK;
}

/// Only backends that tune read the file, so a broken one could go unnoticed.
static tn_status check_tuning(const request* asked, tn_message* why) {
    if (!asked->tuning_path) return TN_OK;
    tn_kit_tuning table = {0};
    const tn_status status = tn_kit_tuning_parse(
        &table, asked->tuning_path, asked->compile.tuning_data, asked->compile.tuning_size, why);
    tn_kit_tuning_release(&table);
    return status;
}

static tn_status compile(compiled_object* self, const request* asked, tn_message* why) {
    TN_TRY(check_tuning(asked, why));
    TN_TRY(tn_runtime_create(&asked->runtime, &self->runtime, why));
    TN_TRY(check_named_plugins(self->runtime, asked, why));
    TN_TRY(self->contents
               ? tn_model_load_memory(self->runtime, asked->source, (size_t)asked->source_size,
                                      asked->signature, &self->model, why)
               : tn_model_load(self->runtime, asked->source, asked->signature, &self->model, why));
    return tn_compile(self->model, &asked->compile, &self->compiled, why);
}

static bool list_results(compiled_object* self) {
    const uint32_t count = tn_model_describe(self->model)->output_count;
    self->result_outputs = PyMem_Calloc(count, sizeof *self->result_outputs);
    if (!self->result_outputs) return PyErr_NoMemory();
    for (uint32_t i = 0; i < count; i++) {
        const bool is_carried = tn_compiled_carried_input(self->compiled, i) >= 0;
        if (!is_carried) self->result_outputs[self->result_count++] = i;
    }
    return true;
}

bool conclude_call(compiled_object* compiled, tn_status status, const tn_message* why) {
    if (!notices_deliver(&compiled->notices, compiled->listener)) return false;
    return status == TN_OK || raise_status(status, why);
}

static PyObject* create(PyTypeObject* type, PyObject* arguments, PyObject* keywords) {
    compiled_object* self = (compiled_object*)PyType_GenericAlloc(type, 0);
    if (!self) return NULL;
    request asked = {
        .runtime = {sizeof asked.runtime, .log = notices_add, .log_user = &self->notices},
        .compile = {sizeof asked.compile},
    };
    bool is_made = read_request(self, arguments, keywords, &asked);
    if (is_made) {
        tn_message why;
        PyThreadState* thread = PyEval_SaveThread();
        const tn_status status = compile(self, &asked, &why);
        PyEval_RestoreThread(thread);
        is_made = conclude_call(self, status, &why) && list_results(self);
    }
    release_request(&asked);
    if (!is_made) Py_CLEAR(self);
    return (PyObject*)self;
}

static void deallocate(PyObject* object) {
    compiled_object* self = (compiled_object*)object;
    PyThreadState* thread = PyEval_SaveThread();
    tn_compiled_release(self->compiled);
    tn_model_release(self->model);
    tn_runtime_release(self->runtime);
    PyEval_RestoreThread(thread);
    notices_deliver(&self->notices, NULL);
    PyMem_Free(self->result_outputs);
    Py_XDECREF(self->contents);
    Py_XDECREF(self->listener);
    object_free(object);
}

static PyObject* describe(PyObject* object, PyObject* nothing) {
    (void)nothing;
    return describe_model(tn_model_describe(((compiled_object*)object)->model));
}

static PyObject* carried_input_at(const void* compiled, uint32_t output) {
    return PyLong_FromLong(tn_compiled_carried_input(compiled, output));
}

static PyObject* carried_inputs(PyObject* object, PyObject* nothing) {
    (void)nothing;
    const compiled_object* self = (compiled_object*)object;
    const uint32_t count = tn_model_describe(self->model)->output_count;
    return describe_each(self->compiled, count, carried_input_at);
}

static PyObject* describe_plugins(tn_runtime* runtime) {
    PyObject* list = PyErr_Occurred() ? NULL : PyList_New(0);
    const tn_plugin_info* plugin;
    for (uint32_t index = 0; list && (plugin = tn_runtime_plugin(runtime, index)); index++) {
        if (plugin->rejection) continue;
        PyObject* pair = Py_BuildValue("sy", plugin->id, plugin->path);
        if (!pair || PyList_Append(list, pair) != 0) Py_CLEAR(list);
        Py_XDECREF(pair);
    }
    return list;
}

static PyObject* path_at(const void* paths, uint32_t index) {
    return PyBytes_FromString(((const char* const*)paths)[index]);
}

static PyObject* sources(PyObject* object, PyObject* nothing) {
    (void)nothing;
    compiled_object* self = (compiled_object*)object;
    const tn_model_info* info = tn_model_describe(self->model);
    return Py_BuildValue("KNN", (unsigned long long)info->fingerprint,
                         describe_each(info->files, info->file_count, path_at),
                         describe_plugins(self->runtime));
}

static PyObject* statistics(PyObject* object, PyObject* nothing) {
    (void)nothing;
    tn_compile_statistics counts = {.struct_size = sizeof counts};
    // It waits for a thread that is compiling.
    PyThreadState* thread = PyEval_SaveThread();
    tn_compiled_statistics(((compiled_object*)object)->compiled, &counts);
    PyEval_RestoreThread(thread);
    typedef unsigned long long count;
    return Py_BuildValue("KKKKKKKKK", (count)counts.specialisations, (count)counts.plans,
                         (count)counts.resizes, (count)counts.workloads, (count)counts.packs,
                         (count)counts.pack_hits, (count)counts.packed_bytes,
                         (count)counts.artifacts_made, (count)counts.artifact_hits);
}

static PyMethodDef methods[] = {
    {"statistics", statistics, METH_NOARGS},
    {"describe", describe, METH_NOARGS},
    {"carried_inputs", carried_inputs, METH_NOARGS},
    {"sources", sources, METH_NOARGS},
    {0},
};

static PyType_Slot slots[] = {
    {Py_tp_new, create},
    {Py_tp_dealloc, deallocate},
    {Py_tp_methods, methods},
    {0},
};

PyType_Spec compiled_spec = {"tenon._native.Compiled", sizeof(compiled_object), 0, 0, slots};
