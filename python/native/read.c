// A reader in a capsule: what its files say of themselves, and its records as an Arrow stream.
#include "native.h"

#include <warplog/arrow.h>
#include <warplog/where.h>

#define READER "warplog_reader"
#define STREAM "arrow_array_stream"

static void close_reader(PyObject *capsule) {
    warplog_reader_close(PyCapsule_GetPointer(capsule, READER));
}

static PyObject *open_reader(PyObject *Py_UNUSED(self), PyObject *arguments) {
    PyObject *paths;
    int verifies;
    if (!PyArg_ParseTuple(arguments, "O!p", &PyTuple_Type, &paths, &verifies)) return NULL;
    Py_ssize_t count = PyTuple_Size(paths), taken = 0;
    char **texts = PyMem_Calloc((size_t)count, sizeof *texts);
    if (!texts) return PyErr_NoMemory();
    while (taken < count &&
           PyBytes_AsStringAndSize(PyTuple_GetItem(paths, taken), &texts[taken], NULL) == 0)
        taken += 1;
    warplog_reader *reader = NULL;
    warplog_status status = WARPLOG_OK;
    if (taken == count)
        WITHOUT_GIL(status = warplog_reader_open((const char *const *)texts, count, &reader));
    PyMem_Free(texts);
    if (reader && verifies) WITHOUT_GIL(status = warplog_reader_verify(reader));
    PyObject *capsule = status   ? none_or_raise(status)
                        : reader ? PyCapsule_New(reader, READER, close_reader)
                                 : NULL;
    if (!capsule) warplog_reader_close(reader);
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
    const char *kind = note->kind == WARPLOG_NOTE_VALUE           ? "value"
                       : note->kind == WARPLOG_NOTE_NOT_LOGGED    ? "not_logged"
                       : note->kind == WARPLOG_NOTE_DROPPED_NOTES ? "dropped_notes"
                       : note->kind == WARPLOG_NOTE_STOPPED       ? "stopped"
                                                                  : "other";
    return Py_BuildValue("sNN", kind, text_object(note->name), text_object(note->text));
}

static PyObject *file_tuple(const void *reader, size_t index) {
    const warplog_file *file = warplog_reader_file(reader, index);
    const warplog_totals *totals = &file->totals;
    return Py_BuildValue("N(NKILsNkkkkkk)", list_of(file->note_count, note_tuple, file->notes),
                         PyUnicode_DecodeFSDefault(file->path), (unsigned long long)file->log_id,
                         file->rank, (long long)file->opened_unix_ns,
                         warplog_state_name(file->state), text_object(file->ending),
                         totals->records, totals->lost, totals->suppressed, totals->let_go,
                         totals->unfinished_bytes, totals->damaged_bytes);
}

static PyObject *site_tuple(const void *reader, size_t index) {
    const warplog_log_site *site = warplog_reader_site(reader, index);
    return Py_BuildValue("NkN", text_object(site->site->event), site->records,
                         PyBool_FromLong(site->site->flags & WARPLOG_SITE_NOTE));
}

static PyObject *describe(PyObject *Py_UNUSED(self), PyObject *capsule) {
    const warplog_reader *reader = PyCapsule_GetPointer(capsule, READER);
    if (!reader) return NULL;
    return Py_BuildValue("NNN", PyBool_FromLong(warplog_reader_is_whole(reader)),
                         list_of(warplog_reader_file_count(reader), file_tuple, reader),
                         list_of(warplog_reader_site_count(reader), site_tuple, reader));
}

// ---- The stream ----

// The library's stream, with the condition that must last as long. Any thread may use and release
// it, with no GIL.
typedef struct filtered_stream {
    struct ArrowArrayStream records;
    warplog_where *where;
} filtered_stream;

static struct ArrowArrayStream *records_of(struct ArrowArrayStream *stream) {
    return &((filtered_stream *)stream->private_data)->records;
}

static int get_schema(struct ArrowArrayStream *stream, struct ArrowSchema *schema) {
    return records_of(stream)->get_schema(records_of(stream), schema);
}

static int get_next(struct ArrowArrayStream *stream, struct ArrowArray *batch) {
    return records_of(stream)->get_next(records_of(stream), batch);
}

static const char *get_last_error(struct ArrowArrayStream *stream) {
    return records_of(stream)->get_last_error(records_of(stream));
}

static void release(struct ArrowArrayStream *stream) {
    filtered_stream *own = stream->private_data;
    if (own->records.release) own->records.release(&own->records);
    warplog_where_free(own->where);
    free(own);
    stream->release = NULL;
}

static void drop_stream(PyObject *capsule) {
    struct ArrowArrayStream *stream = PyCapsule_GetPointer(capsule, STREAM);
    if (stream->release) stream->release(stream);
    free(stream);
}

static PyObject *new_stream(void) {
    struct ArrowArrayStream *stream = malloc(sizeof *stream);
    filtered_stream *own = calloc(1, sizeof *own);
    if (stream)
        *stream = (struct ArrowArrayStream){get_schema, get_next, get_last_error, release, own};
    PyObject *capsule = stream && own ? PyCapsule_New(stream, STREAM, drop_stream) : NULL;
    if (capsule) return capsule;
    free(stream);
    free(own);
    return PyErr_NoMemory();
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

// The stream takes the reader out of its capsule.
static PyObject *export_stream(PyObject *Py_UNUSED(self), PyObject *arguments) {
    warplog_scope_range scopes[WARPLOG_MAX_SCOPES];
    warplog_query query = {.scopes = scopes, .with_scopes = true};
    PyObject *held, *pairs;
    const char *condition, *unknown;
    if (!PyArg_ParseTuple(arguments, "OzIzO&O&O&O&O&O!I:read", &held, &query.events, &query.level,
                          &condition, to_range, &query.block, to_range, &query.thread, to_range,
                          &query.launch, to_range, &query.rank, to_range, &query.time_ns,
                          &PyTuple_Type, &pairs, &query.threads) ||
        !take_scopes(pairs, scopes, &query.scope_count))
        return NULL;
    warplog_reader *reader = PyCapsule_GetPointer(held, READER);
    PyObject *capsule = reader ? new_stream() : NULL;
    if (!capsule) return NULL;
    struct ArrowArrayStream *stream = PyCapsule_GetPointer(capsule, STREAM);
    filtered_stream *own = stream->private_data;

    warplog_status status = condition ? warplog_where_parse(condition, &own->where) : WARPLOG_OK;
    if (own->where) {
        query.context = own->where;
        query.plan = warplog_where_plan;
        query.filter = warplog_where_filter;
    }
    if (!status) WITHOUT_GIL(status = warplog_arrow_export(reader, &query, true, &own->records));
    if (!status) {
        PyCapsule_SetDestructor(held, NULL);
        PyCapsule_SetName(held, "taken");
        if (own->where) status = warplog_where_verify(own->where, &unknown);
    }
    if (!status) return capsule;
    none_or_raise(status);
    Py_DECREF(capsule);
    return NULL;
}

PyMethodDef read_functions[] = {{"open_reader", open_reader, METH_VARARGS, NULL},
                                {"describe", describe, METH_O, NULL},
                                {"export_stream", export_stream, METH_VARARGS, NULL},
                                {0}};
