// The module warplog._native, its error class and its constants.
#include "native.h"

#include <warplog/view.h>

static PyObject *error_class;

PyObject *text_object(const char *text) {
    return PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "backslashreplace");
}

PyObject *none_or_raise(warplog_status status) {
    if (!status) return Py_NewRef(Py_None);
    PyObject *message = text_object(warplog_last_error());
    if (message) PyErr_SetObject(error_class, message);
    Py_XDECREF(message);
    return NULL;
}

static int add_members(PyObject *module) {
    // This reference is never given up, so that not even Python's exit unloads a bound module.
    PyObject *bound_modules = PyDict_New();
    error_class = PyErr_NewExceptionWithDoc("warplog.Error", "A failure, with its cause.",
                                            PyExc_RuntimeError, NULL);
    return PyModule_AddObjectRef(module, "bound_modules", bound_modules) ||
           PyModule_AddObjectRef(module, "Error", error_class) ||
           PyModule_AddStringConstant(module, "version", warplog_version()) ||
           PyModule_AddIntConstant(module, "F16", WARPLOG_F16) ||
           PyModule_AddIntConstant(module, "BF16", WARPLOG_BF16) ||
           PyModule_AddIntConstant(module, "F32", WARPLOG_F32) ||
           PyModule_AddIntConstant(module, "F64", WARPLOG_F64) ||
           PyModule_AddIntConstant(module, "I32", WARPLOG_I32) ||
           PyModule_AddIntConstant(module, "I64", WARPLOG_I64) ||
           PyModule_AddIntConstant(module, "U32", WARPLOG_U32) ||
           PyModule_AddIntConstant(module, "U64", WARPLOG_U64) ||
           PyModule_AddIntConstant(module, "INTEGER", WARPLOG_INTEGER(0)) ||
           PyModule_AddIntConstant(module, "BYTE", WARPLOG_BYTES(1)) ||
           PyModule_AddFunctions(module, analysis_functions) ||
           PyModule_AddFunctions(module, read_functions) ||
           PyModule_AddFunctions(module, session_functions) ||
           PyModule_AddFunctions(module, triton_functions) ||
           PyModule_AddFunctions(module, operation_functions);
}

PyMODINIT_FUNC PyInit__native(void);

PyMODINIT_FUNC PyInit__native(void) {
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "warplog._native",
                                     .m_size = -1};
    PyObject *module = PyModule_Create(&definition);
    if (module && add_members(module)) Py_CLEAR(module);
    return module;
}
