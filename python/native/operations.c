// health.h for Python: an operation whose arrays _arrays.py has described.
#include "native.h"

#include <warplog/detail/operators.h>

// The items of an operand, which _arrays.py explains. PyArg_ParseTuple would take a fifth of a
// call.
enum { NAME, ROLE, ELEMENT, ADDRESS, SHAPE, STRIDES, STRIDE_UNIT, COPY_ELEMENT, COPY_ADDRESS };

// Of a number, or of an object with the buffer protocol, which the caller keeps alive.
static void *address_of(PyObject *object) {
    Py_buffer buffer;
    if (PyLong_Check(object)) return PyLong_AsVoidPtr(object);
    if (PyObject_GetBuffer(object, &buffer, PyBUF_STRIDES)) return NULL;
    void *address = buffer.buf;
    PyBuffer_Release(&buffer);
    return address;
}

static Py_ssize_t number_at(PyObject *tuple, Py_ssize_t i) {
    PyObject *item = PyTuple_GetItem(tuple, i);
    return item ? PyLong_AsSsize_t(item) : 0;
}

// The library refuses a rank that is too high.
static bool read_tensor(PyObject *operand, warplog_tensor *tensor) {
    Py_ssize_t stride_unit_bytes = number_at(operand, STRIDE_UNIT);
    if (PyErr_Occurred()) return false;
    PyObject *shape = PyTuple_GetItem(operand, SHAPE), *strides = PyTuple_GetItem(operand, STRIDES);
    tensor->name = PyUnicode_AsUTF8AndSize(PyTuple_GetItem(operand, NAME), NULL);
    if (!tensor->name) return false;
    tensor->role = (warplog_role)number_at(operand, ROLE);
    tensor->type = (warplog_element)number_at(operand, ELEMENT);
    tensor->data = address_of(PyTuple_GetItem(operand, ADDRESS));
    if (PyTuple_Size(operand) > COPY_ADDRESS) {
        tensor->copy_type = (warplog_element)number_at(operand, COPY_ELEMENT);
        tensor->copy = address_of(PyTuple_GetItem(operand, COPY_ADDRESS));
    }
    tensor->rank = (int)PyTuple_Size(shape);
    for (int i = 0; i < tensor->rank && i < WARPLOG_MAX_DIMENSIONS; ++i)
        tensor->dimensions[i] =
            (warplog_dimension){number_at(shape, i), number_at(strides, i) * stride_unit_bytes};
    return !PyErr_Occurred();
}

typedef warplog_status logger(const warplog_operation_call *call);

static PyObject *log_at(logger *log, warplog_operation_call *call, PyObject *path, long line) {
    call->file = path ? PyUnicode_AsUTF8AndSize(path, NULL) : NULL;
    if (!call->file) PyErr_Clear();
    call->line = (int)line;
    warplog_status status;
    WITHOUT_GIL(status = log(call));
    return none_or_raise(status);
}

// The caller is a frame, or a file and a line.
static PyObject *log_from(logger *log, warplog_operation_call *call, PyObject *caller) {
    if (PyTuple_Check(caller))
        return log_at(log, call, PyTuple_GetItem(caller, 0), number_at(caller, 1));
    static PyObject *attribute;
    if (!attribute) attribute = PyUnicode_InternFromString("co_filename");
    PyObject *code = (PyObject *)PyFrame_GetCode((PyFrameObject *)caller);
    PyObject *path = attribute ? PyObject_GetAttr(code, attribute) : NULL;
    PyObject *result = log_at(log, call, path, PyFrame_GetLineNumber((PyFrameObject *)caller));
    Py_XDECREF(path);
    Py_DECREF(code);
    return result;
}

// Its arguments are the caller, the name, the flags, the stream, and then the operands.
static PyObject *log_by(logger *log, PyObject *arguments) {
    enum { FIRST_OPERAND = 4 };
    warplog_operation_call call = {.size = sizeof call,
                                   .tensor_size = sizeof(warplog_tensor),
                                   .flags = (warplog_u32)number_at(arguments, 2),
                                   .stream = (void *)number_at(arguments, 3)};
    if (PyErr_Occurred() ||
        !(call.name = PyUnicode_AsUTF8AndSize(PyTuple_GetItem(arguments, 1), NULL)))
        return NULL;
    call.count = (size_t)(PyTuple_Size(arguments) - FIRST_OPERAND);
    warplog_tensor *tensors = PyMem_Calloc(call.count, sizeof *tensors);
    if (!tensors) return PyErr_NoMemory();
    bool is_read = true;
    for (size_t i = 0; i < call.count && is_read; ++i) {
        tensors[i].space =
            call.stream == WARPLOG_ON_CPU ? WARPLOG_SPACE_HOST : WARPLOG_SPACE_DEVICE;
        is_read =
            read_tensor(PyTuple_GetItem(arguments, FIRST_OPERAND + (Py_ssize_t)i), &tensors[i]);
    }
    call.tensors = tensors;
    PyObject *result = is_read ? log_from(log, &call, PyTuple_GetItem(arguments, 0)) : NULL;
    PyMem_Free(tensors);
    return result;
}

static PyObject *log_operation(PyObject *Py_UNUSED(self), PyObject *arguments) {
    return log_by(warplog_log_operation_at, arguments);
}

static PyObject *log_and_wait(PyObject *Py_UNUSED(self), PyObject *arguments) {
    return log_by(warplog_detail_log_and_wait, arguments);
}

// What a capsule named "dltensor" starts with, by DLPack's standard.
typedef struct dlpack_tensor {
    char *data;
    int32_t device_type, device_id, rank;
    uint8_t type_code, type_bits;
    uint16_t type_lanes;
    const int64_t *shape, *strides; // the second may be NULL
    uint64_t offset_bytes;
} dlpack_tensor;

static PyObject *tuple_of(const int64_t *numbers, int count) {
    PyObject *tuple = PyTuple_New(count);
    for (int i = 0; tuple && i < count; ++i)
        if (PyTuple_SetItem(tuple, i, PyLong_FromLongLong(numbers[i]))) Py_CLEAR(tuple);
    return tuple;
}

// The capsule stays its maker's, and keeps the memory alive.
static PyObject *describe_dlpack(PyObject *Py_UNUSED(self), PyObject *capsule) {
    const dlpack_tensor *of = PyCapsule_GetPointer(capsule, "dltensor");
    if (!of) return NULL;
    unsigned long long address = (uintptr_t)of->data;
    return Py_BuildValue("KiiNN", address + of->offset_bytes, of->type_code,
                         of->type_bits * of->type_lanes, tuple_of(of->shape, of->rank),
                         tuple_of(of->strides, of->strides ? of->rank : 0));
}

static PyObject *operations_are_logged(PyObject *Py_UNUSED(self), PyObject *number) {
    void *stream = PyLong_AsVoidPtr(number);
    return PyErr_Occurred() ? NULL : PyBool_FromLong(warplog_operations_are_logged(stream));
}

PyMethodDef operation_functions[] = {{"log_operation", log_operation, METH_VARARGS, NULL},
                                     {"log_and_wait", log_and_wait, METH_VARARGS, NULL},
                                     {"describe_dlpack", describe_dlpack, METH_O, NULL},
                                     {"operations_are_logged", operations_are_logged, METH_O, NULL},
                                     {0}};
