// warplog_watch on an array of any number of dimensions. Each function returns False, having done
// nothing, where a record is wanted but the array must first be copied into row-major order.
#include "native.h"

#include <warplog/containers.h>
#include <warplog/warplog.h>

#include "contexts.h"

enum { MAX_DIMENSIONS = 64, UNKNOWN_TYPE = 0 };

typedef struct array {
    void *data;
    warplog_element type;
    Py_ssize_t dimensions;
    const Py_ssize_t *shape, *stride_bytes;
} array;

// The last dimension gives the columns and the others the rows, so that an element's index in the
// record is its index in the flattened array.
static bool fold(const array *from, warplog_view *view) {
    Py_ssize_t element_bytes = warplog_element_bytes(from->type), last = from->dimensions - 1;
    bool has_columns = last > 0, fits = true;
    *view = (warplog_view){.data = from->data, .type = from->type, .rows = 1, .read_only = true};
    view->cols = has_columns ? from->shape[last] : 1;
    view->pitch_bytes = view->cols * element_bytes;
    if (view->cols > 1) fits = from->stride_bytes[last] == element_bytes;
    for (Py_ssize_t axis = last - has_columns; axis >= 0; --axis) {
        if (from->shape[axis] == 1) continue;
        if (view->rows == 1) view->pitch_bytes = from->stride_bytes[axis];
        fits &= from->stride_bytes[axis] == view->rows * view->pitch_bytes;
        view->rows *= from->shape[axis];
    }
    if (!warplog_count(*view)) view->pitch_bytes = view->cols * element_bytes;
    return !warplog_count(*view) ||
           (fits && view->pitch_bytes >= view->cols * element_bytes &&
            ((uintptr_t)view->data | (uintptr_t)view->pitch_bytes) % element_bytes == 0);
}

// The Python line that called warplog.watch.
static warplog_status watch_from(kept_context *kept, PyObject *frame, warplog_view view) {
    static PyObject *attribute;
    if (!attribute) attribute = PyUnicode_InternFromString("co_filename");
    PyObject *code = (PyObject *)PyFrame_GetCode((PyFrameObject *)frame);
    PyObject *path = attribute ? PyObject_GetAttr(code, attribute) : NULL;
    const char *file = path ? PyUnicode_AsUTF8AndSize(path, NULL) : NULL;
    if (!file) PyErr_Clear();
    int line = PyFrame_GetLineNumber((PyFrameObject *)frame);

    PyThreadState *paused = PyEval_SaveThread();
    warplog_status status = context_enter(kept);
    if (!status) status = warplog_watch_at(warplog_call_from(kept->context, file, line), view);
    context_leave(kept);
    PyEval_RestoreThread(paused);
    Py_XDECREF(path);
    Py_DECREF(code);
    return status;
}

static bool is_wanted(work_queue queue) {
    return WARPLOG_ENABLED(WARPLOG_LEVEL_WARN) || queue.graph;
}

static PyObject *watch(PyObject *frame, const char *name, const array *from, work_queue queue) {
    warplog_view view;
    if (from->type == UNKNOWN_TYPE || !fold(from, &view)) return Py_NewRef(Py_False);
    view.space = queue.device == CPU_DEVICE ? WARPLOG_SPACE_HOST : WARPLOG_SPACE_DEVICE;
    view.device = (short)(queue.device == CPU_DEVICE ? 0 : queue.device);
    kept_context *kept = context_for(queue);
    if (!kept) return PyErr_NoMemory();
    warplog_status status = watch_from(kept, frame, warplog_named(name, view));
    return status ? none_or_raise(status) : Py_NewRef(Py_True);
}

static PyObject *watch_buffer(PyObject *Py_UNUSED(self), PyObject *arguments) {
    PyObject *frame, *exporter;
    const char *name;
    warplog_element type;
    Py_buffer buffer;
    work_queue queue = work_queue_of(CPU_DEVICE, NULL);
    if (!PyArg_ParseTuple(arguments, "OsIO:watch", &frame, &name, &type, &exporter)) return NULL;
    if (!is_wanted(queue)) return Py_NewRef(Py_True);
    if (PyObject_GetBuffer(exporter, &buffer, PyBUF_STRIDES)) return NULL;
    array from = {buffer.buf, type, buffer.ndim, buffer.shape, buffer.strides};
    PyObject *done = watch(frame, name, &from, queue);
    PyBuffer_Release(&buffer);
    return done;
}

static PyObject *watch_address(PyObject *Py_UNUSED(self), PyObject *arguments) {
    PyObject *frame, *shape, *strides;
    const char *name;
    warplog_element type;
    unsigned long long address, stream;
    int in_elements, device;
    if (!PyArg_ParseTuple(arguments, "OsIKO!O!piK:watch", &frame, &name, &type, &address,
                          &PyTuple_Type, &shape, &PyTuple_Type, &strides, &in_elements, &device,
                          &stream))
        return NULL;
    work_queue queue = work_queue_of(device, (void *)(uintptr_t)stream);
    if (!is_wanted(queue)) return Py_NewRef(Py_True);
    Py_ssize_t extents[MAX_DIMENSIONS], steps[MAX_DIMENSIONS];
    array from = {(void *)(uintptr_t)address, type, PyTuple_Size(shape), extents, steps};
    if (from.dimensions > MAX_DIMENSIONS || PyTuple_Size(strides) != from.dimensions)
        return PyErr_Format(PyExc_ValueError, "watch: %s has %zd dimensions; the most is %d", name,
                            from.dimensions, MAX_DIMENSIONS);
    for (Py_ssize_t axis = 0; axis < from.dimensions; ++axis) {
        extents[axis] = PyLong_AsSsize_t(PyTuple_GetItem(shape, axis));
        steps[axis] = PyLong_AsSsize_t(PyTuple_GetItem(strides, axis)) *
                      (in_elements ? warplog_element_bytes(type) : 1);
    }
    return PyErr_Occurred() ? NULL : watch(frame, name, &from, queue);
}

PyMethodDef watch_functions[] = {{"watch_buffer", watch_buffer, METH_VARARGS, NULL},
                                 {"watch_address", watch_address, METH_VARARGS, NULL},
                                 {0}};
