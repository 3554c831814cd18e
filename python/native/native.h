// What the parts of warplog._native share. Its functions are typed in warplog/_native.pyi.
#ifndef WARPLOG_PYTHON_NATIVE_H
#define WARPLOG_PYTHON_NATIVE_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <stdlib.h>
#include <string.h>
#include <warplog/status.h>

extern PyMethodDef analysis_functions[], read_functions[], session_functions[],
    operation_functions[], triton_functions[];

#define SOURCE "warplog_source" // the name of a capsule

// Py_RETURN_NONE and its like are not used: from Python 3.12's headers, they break on 3.11.

// None for WARPLOG_OK. Otherwise it raises the thread's last error, and returns NULL.
PyObject *none_or_raise(warplog_status status);

// Text from a log or a path, which need not be UTF-8.
PyObject *text_object(const char *text);

// Lets other Python threads run during a call that touches no Python object.
#define WITHOUT_GIL(statement)                       \
    do {                                             \
        PyThreadState *paused = PyEval_SaveThread(); \
        statement;                                   \
        PyEval_RestoreThread(paused);                \
    } while (0)

#endif
