/// The module itself, and its exceptions.
#include "native.h"

#include <tenon/kit/text.h>

void object_free(PyObject* object) {
    PyObject* type = (PyObject*)Py_TYPE(object);
    PyObject_Free(object);
    Py_DECREF(type);
}

PyObject* raise_status(tn_status status, const tn_message* why) {
    PyObject* errors = PyImport_ImportModule("tenon._errors");
    if (!errors) return NULL;
    PyObject* error =
        PyObject_CallMethod(errors, "from_status", "iN", status, describe_text(why->text));
    if (error) PyErr_SetObject((PyObject*)Py_TYPE(error), error);
    Py_XDECREF(error);
    Py_DECREF(errors);
    return NULL;
}

static PyObject* printable(PyObject* module, PyObject* arguments) {
    (void)module;
    const char* text;
    int indent;
    if (!PyArg_ParseTuple(arguments, "yi", &text, &indent)) return NULL;
    char* printed = NULL;
    size_t size = 0;
    FILE* stream = open_memstream(&printed, &size);
    if (!stream) return PyErr_NoMemory();
    tn_kit_print_text(text, indent, stream);
    PyObject* result = fclose(stream) == 0 && printed ? describe_text(printed) : PyErr_NoMemory();
    free(printed);
    return result;
}

static bool add_type(PyObject* module, PyType_Spec* spec, PyTypeObject** out_type) {
    *out_type = (PyTypeObject*)PyType_FromModuleAndSpec(module, spec, NULL);
    return *out_type && PyModule_AddType(module, *out_type) == 0;
}

static int execute(PyObject* module) {
    module_state* state = PyModule_GetState(module);
    const bool has_types = add_type(module, &block_spec, &state->block_type) &&
                           add_type(module, &compiled_spec, &state->compiled_type) &&
                           add_type(module, &context_spec, &state->context_type);
    return has_types ? PyModule_AddStringConstant(module, "VERSION", tn_version()) : -1;
}

static int traverse(PyObject* module, visitproc visit, void* arg) {
    module_state* state = PyModule_GetState(module);
    Py_VISIT(state->block_type);
    Py_VISIT(state->compiled_type);
    Py_VISIT(state->context_type);
    return 0;
}

static int clear(PyObject* module) {
    module_state* state = PyModule_GetState(module);
    Py_CLEAR(state->block_type);
    Py_CLEAR(state->compiled_type);
    Py_CLEAR(state->context_type);
    return 0;
}

PyMODINIT_FUNC PyInit__native(void);

PyMODINIT_FUNC PyInit__native(void) {
    static PyModuleDef_Slot slots[] = {{Py_mod_exec, execute}, {0}};
    static PyMethodDef functions[] = {{"printable", printable, METH_VARARGS}, {0}};
    static PyModuleDef definition = {
        PyModuleDef_HEAD_INIT,  .m_name = "tenon._native", .m_size = sizeof(module_state),
        .m_slots = slots,       .m_traverse = traverse,    .m_clear = clear,
        .m_methods = functions,
    };
    return PyModuleDef_Init(&definition);
}
