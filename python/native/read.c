// A source in a capsule: what its files say of themselves, and its records as an Arrow stream.
#include "native.h"

#include <warplog/arrow.h>

#define STREAM "arrow_array_stream"

static void close_source(PyObject *capsule) {
    warplog_source_close(PyCapsule_GetPointer(capsule, SOURCE));
}

// None, or the first and the last.
static int to_range(PyObject *ends, void *range) {
    warplog_range *to = range;
    to->set = ends != Py_None;
    return !to->set || PyArg_ParseTuple(ends, "ll", &to->first, &to->last);
}

static bool take_scopes(PyObject *pairs, warplog_scope_range *scopes, size_t *count) {
    *count = (size_t)PyTuple_Size(pairs);
    if (*count > WARPLOG_MAX_SCOPES)
        return PyErr_Format(PyExc_ValueError, "scope: over %d names", WARPLOG_MAX_SCOPES);
    for (size_t i = 0; i < *count; ++i)
        if (!PyArg_ParseTuple(PyTuple_GetItem(pairs, (Py_ssize_t)i), "sO&", &scopes[i].name,
                              to_range, &scopes[i].numbers))
            return false;
    return true;
}

static PyObject *open_source(PyObject *Py_UNUSED(self), PyObject *arguments) {
    warplog_scope_range scopes[WARPLOG_MAX_SCOPES];
    warplog_query query = {.size = sizeof query, .scopes = scopes, .with_scopes = true};
    PyObject *paths, *pairs;
    const char *where;
    int verifies;
    if (!PyArg_ParseTuple(arguments, "O!pzIzO&O&O&O&O&O!Izz:read", &PyTuple_Type, &paths, &verifies,
                          &query.events, &query.level, &where, to_range, &query.block, to_range,
                          &query.thread, to_range, &query.launch, to_range, &query.rank, to_range,
                          &query.time_ns, &PyTuple_Type, &pairs, &query.threads, &query.kernels,
                          &query.functions) ||
        !take_scopes(pairs, scopes, &query.scope_count))
        return NULL;
    Py_ssize_t count = PyTuple_Size(paths), taken = 0;
    char **texts = PyMem_Calloc((size_t)count, sizeof *texts);
    if (!texts) return PyErr_NoMemory();
    while (taken < count &&
           PyBytes_AsStringAndSize(PyTuple_GetItem(paths, taken), &texts[taken], NULL) == 0)
        taken += 1;
    warplog_source *source = NULL;
    warplog_status status = WARPLOG_OK;
    if (taken == count)
        WITHOUT_GIL(status = warplog_source_open((const char *const *)texts, count, &query, where,
                                                 &source));
    PyMem_Free(texts);
    if (source && verifies)
        WITHOUT_GIL(status = warplog_reader_verify(warplog_source_reader(source)));
    PyObject *capsule = status   ? none_or_raise(status)
                        : source ? PyCapsule_New(source, SOURCE, close_source)
                                 : NULL;
    if (!capsule) warplog_source_close(source);
    return capsule;
}

// A list of what `make` gives for each index.
static PyObject *list_of(size_t count, PyObject *(*make)(const void *, size_t), const void *from) {
    PyObject *list = PyList_New((Py_ssize_t)count);
    for (size_t i = 0; list && i < count; ++i) {
        PyObject *item = make(from, i);
        if (!item || PyList_SetItem(list, (Py_ssize_t)i, item)) Py_CLEAR(list);
    }
    return list;
}

static PyObject *note_tuple(const void *notes, size_t index) {
    const warplog_file_note *note = (const warplog_file_note *)notes + index;
    return Py_BuildValue("NNN", PyBool_FromLong(note->kind == WARPLOG_NOTE_VALUE),
                         text_object(note->name), text_object(note->text));
}

static PyObject *file_tuple(const void *reader, size_t index) {
    const warplog_file *file = warplog_reader_file(reader, index);
    const warplog_totals *totals = &file->totals;
    return Py_BuildValue(
        "N(NKILsNkkkkkk)(IIK)", list_of(file->note_count, note_tuple, file->notes),
        PyUnicode_DecodeFSDefault(file->path), (unsigned long long)file->log_id, file->rank,
        (long long)file->opened_unix_ns, warplog_state_name(file->state), text_object(file->ending),
        totals->records, totals->lost, totals->suppressed, totals->let_go, totals->unfinished_bytes,
        totals->damaged_bytes, file->run_id, file->ranks, (unsigned long long)file->parent_id);
}

static PyObject *site_tuple(const void *reader, size_t index) {
    const warplog_log_site *site = warplog_reader_site(reader, index);
    return Py_BuildValue("NkN", text_object(site->site->event), site->records,
                         PyBool_FromLong(site->site->flags & WARPLOG_SITE_NOTE));
}

// The list is cleared on a failure.
static void add_gap(void *list, const warplog_gap *gap) {
    PyObject **gaps = list;
    if (!*gaps) return;
    PyObject *item =
        Py_BuildValue("lN", gap->file ? (long)gap->file->index : -1, text_object(gap->message));
    if (!item || PyList_Append(*gaps, item)) Py_CLEAR(*gaps);
    Py_XDECREF(item);
}

static PyObject *describe(PyObject *Py_UNUSED(self), PyObject *capsule) {
    const warplog_source *source = PyCapsule_GetPointer(capsule, SOURCE);
    if (!source) return NULL;
    const warplog_reader *reader = warplog_source_reader(source);
    PyObject *gaps = PyList_New(0);
    warplog_reader_gaps(reader, add_gap, &gaps);
    return Py_BuildValue("NNNN", PyBool_FromLong(warplog_reader_is_whole(reader)), gaps,
                         list_of(warplog_reader_file_count(reader), file_tuple, reader),
                         list_of(warplog_reader_site_count(reader), site_tuple, reader));
}

static PyObject *remarks(PyObject *Py_UNUSED(self), PyObject *capsule) {
    const warplog_source *source = PyCapsule_GetPointer(capsule, SOURCE);
    if (!source) return NULL;
    PyObject *list = PyList_New(0);
    warplog_reader_remarks(warplog_source_reader(source), add_gap, &list);
    return list;
}

static PyObject *verify(PyObject *Py_UNUSED(self), PyObject *capsule) {
    warplog_source *source = PyCapsule_GetPointer(capsule, SOURCE);
    if (!source) return NULL;
    warplog_status status;
    WITHOUT_GIL(status = warplog_source_verify(source, NULL));
    return none_or_raise(status);
}

static void drop_stream(PyObject *capsule) {
    struct ArrowArrayStream *stream = PyCapsule_GetPointer(capsule, STREAM);
    if (stream->release) stream->release(stream);
    free(stream);
}

// The stream takes the source out of its capsule.
static PyObject *export_stream(PyObject *Py_UNUSED(self), PyObject *held) {
    warplog_source *source = PyCapsule_GetPointer(held, SOURCE);
    if (!source) return NULL;
    struct ArrowArrayStream *stream = calloc(1, sizeof *stream);
    PyObject *capsule = stream ? PyCapsule_New(stream, STREAM, drop_stream) : PyErr_NoMemory();
    if (!capsule) {
        free(stream);
        return NULL;
    }
    warplog_status status;
    WITHOUT_GIL(status = warplog_arrow_export_source(source, stream));
    if (status) {
        none_or_raise(status);
        Py_DECREF(capsule);
        return NULL;
    }
    PyCapsule_SetDestructor(held, NULL);
    PyCapsule_SetName(held, "taken");
    return capsule;
}

PyMethodDef read_functions[] = {{"open_source", open_source, METH_VARARGS, NULL},
                                {"describe", describe, METH_O, NULL},
                                {"remarks", remarks, METH_O, NULL},
                                {"verify", verify, METH_O, NULL},
                                {"export_stream", export_stream, METH_O, NULL},
                                {0}};
