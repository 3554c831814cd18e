// session.h, call for call.
#include "native.h"

#include <warplog/warplog.h>

static int to_pointer(PyObject *number, void *pointer) {
    *(void **)pointer = PyLong_AsVoidPtr(number);
    return !PyErr_Occurred();
}

// Bytes, or NULL for None.
static int to_setting(PyObject *bytes, void *text) {
    return bytes == Py_None || PyBytes_AsStringAndSize(bytes, text, NULL) == 0;
}

#define RETURN_STATUS(call)           \
    do {                              \
        warplog_status status;        \
        WITHOUT_GIL(status = (call)); \
        return none_or_raise(status); \
    } while (0)

#define PLAIN_CALL(name)                                                                 \
    static PyObject *call_##name(PyObject *Py_UNUSED(self), PyObject *Py_UNUSED(none)) { \
        RETURN_STATUS(warplog_##name());                                                 \
    }
PLAIN_CALL(attach)
PLAIN_CALL(flush)
PLAIN_CALL(close)
PLAIN_CALL(close_now)
PLAIN_CALL(scope_end)

#define POINTER_CALL(name)                                                      \
    static PyObject *call_##name(PyObject *Py_UNUSED(self), PyObject *number) { \
        void *pointer;                                                          \
        if (!to_pointer(number, &pointer)) return NULL;                         \
        RETURN_STATUS(warplog_##name(pointer));                                 \
    }
POINTER_CALL(bind_module)
POINTER_CALL(unbind_module)
POINTER_CALL(stream_scope_end)

static PyObject *call_open(PyObject *Py_UNUSED(self), PyObject *arguments) {
    warplog_options options = {.size = sizeof options};
    if (!PyArg_ParseTuple(arguments, "O&O&O&O&O&O&O&O&O&O&O&", to_setting, &options.out, to_setting,
                          &options.filter, to_setting, &options.blocks, to_setting, &options.limit,
                          to_setting, &options.when_full, to_setting, &options.ring, to_setting,
                          &options.ring_size, to_setting, &options.keep, to_setting,
                          &options.stop_on, to_setting, &options.allow_inf, to_setting,
                          &options.allow_nan))
        return NULL;
    RETURN_STATUS(warplog_open(&options));
}

static PyObject *call_note(PyObject *Py_UNUSED(self), PyObject *arguments) {
    const char *key, *value;
    if (!PyArg_ParseTuple(arguments, "ss:note", &key, &value)) return NULL;
    RETURN_STATUS(warplog_note(key, value));
}

static PyObject *call_scope_begin(PyObject *Py_UNUSED(self), PyObject *arguments) {
    const char *name;
    long long number;
    if (!PyArg_ParseTuple(arguments, "sL:scope", &name, &number)) return NULL;
    RETURN_STATUS(warplog_scope_begin(name, number));
}

static PyObject *call_stream_scope_begin(PyObject *Py_UNUSED(self), PyObject *arguments) {
    void *stream;
    const char *name;
    long long number;
    int is_fixed;
    if (!PyArg_ParseTuple(arguments, "O&sLp:scope", to_pointer, &stream, &name, &number, &is_fixed))
        return NULL;
    RETURN_STATUS(is_fixed ? warplog_detail_fixed_scope_begin(stream, name, number)
                           : warplog_stream_scope_begin(stream, name, number));
}

static PyObject *call_describe_log(PyObject *Py_UNUSED(self), PyObject *Py_UNUSED(none)) {
    warplog_open_log log;
    bool is_open;
    WITHOUT_GIL(is_open = warplog_detail_describe_log(&log));
    return is_open ? Py_BuildValue("yyyLI", log.path, log.allow_inf, log.allow_nan, log.time_ns,
                                   log.ranks)
                   : Py_NewRef(Py_None);
}

static PyObject *call_note_gap(PyObject *Py_UNUSED(self), PyObject *reason) {
    const char *text = PyUnicode_AsUTF8AndSize(reason, NULL);
    if (!text) return NULL;
    WITHOUT_GIL(warplog_detail_note_trouble(WARPLOG_NOTE_NOT_LOGGED, text));
    return Py_NewRef(Py_None);
}

// Empty with no log open.
static PyObject *call_share(PyObject *Py_UNUSED(self), PyObject *Py_UNUSED(none)) {
    size_t room, count = 0;
    WITHOUT_GIL(room = warplog_detail_share(NULL, 0));
    char *bytes = PyMem_Malloc(room);
    if (!bytes) return PyErr_NoMemory();
    if (room) WITHOUT_GIL(count = warplog_detail_share(bytes, room));
    PyObject *ticket = PyBytes_FromStringAndSize(bytes, (Py_ssize_t)count);
    PyMem_Free(bytes);
    return ticket;
}

static PyObject *call_join(PyObject *Py_UNUSED(self), PyObject *ticket) {
    char *bytes;
    Py_ssize_t count;
    if (PyBytes_AsStringAndSize(ticket, &bytes, &count)) return NULL;
    RETURN_STATUS(warplog_detail_join(bytes, (size_t)count));
}

static PyObject *log_exception(PyObject *Py_UNUSED(self), PyObject *arguments) {
    const char *message, *file;
    int line;
    if (!PyArg_ParseTuple(arguments, "yyi", &message, &file, &line)) return NULL;
    WARPLOG_DETAIL_LOG(WARPLOG_LEVEL_ERROR, WARPLOG_SITE_FOR_CALLER, "", "exception",
                       WARPLOG_AS(raised, message), WARPLOG_AS(file, file), WARPLOG_AS(line, line));
    return Py_NewRef(Py_None);
}

static PyObject *log_passed_step(PyObject *Py_UNUSED(self), PyObject *number) {
    long long step = PyLong_AsLongLong(number);
    if (PyErr_Occurred()) return NULL;
    WARPLOG_DETAIL_LOG(WARPLOG_LEVEL_INFO, WARPLOG_SITE_FOR_CALLER, "", "step.passed",
                       WARPLOG_AS(step, step));
    return Py_NewRef(Py_None);
}

#define FUNCTION(name, convention) \
    { #name, call_##name, convention, NULL }
PyMethodDef session_functions[] = {FUNCTION(open, METH_VARARGS),
                                   FUNCTION(attach, METH_NOARGS),
                                   FUNCTION(flush, METH_NOARGS),
                                   FUNCTION(close, METH_NOARGS),
                                   FUNCTION(close_now, METH_NOARGS),
                                   FUNCTION(share, METH_NOARGS),
                                   FUNCTION(join, METH_O),
                                   FUNCTION(note, METH_VARARGS),
                                   FUNCTION(describe_log, METH_NOARGS),
                                   FUNCTION(note_gap, METH_O),
                                   FUNCTION(scope_begin, METH_VARARGS),
                                   FUNCTION(scope_end, METH_NOARGS),
                                   FUNCTION(stream_scope_begin, METH_VARARGS),
                                   FUNCTION(stream_scope_end, METH_O),
                                   FUNCTION(bind_module, METH_O),
                                   FUNCTION(unbind_module, METH_O),
                                   {"log_exception", log_exception, METH_VARARGS, NULL},
                                   {"log_passed_step", log_passed_step, METH_O, NULL},
                                   {0}};
