// Describes the sites of a Triton kernel, as the compiler does for those of a CUDA kernel.
#include "native.h"

#include <warplog/detail/description.h>
#include <warplog/detail/ring.h>

#include "triton/fields.h"

#define SCALAR(name, kind, bytes) \
    { name, WARPLOG_KIND_##kind, bytes, bytes, 1, 0, NULL }

// Triton's types, under the names that they have in a CUDA kernel's records.
static const struct triton_type {
    const char *name;
    warplog_type type;
} types[] = {{"int1", SCALAR("bool", BOOL, 1)},
             {"int8", SCALAR("signed char", SIGNED, 1)},
             {"int16", SCALAR("short", SIGNED, 2)},
             {"int32", SCALAR("int", SIGNED, 4)},
             {"int64", SCALAR("long", SIGNED, 8)},
             {"uint8", SCALAR("unsigned char", UNSIGNED, 1)},
             {"uint16", SCALAR("unsigned short", UNSIGNED, 2)},
             {"uint32", SCALAR("unsigned int", UNSIGNED, 4)},
             {"uint64", SCALAR("unsigned long", UNSIGNED, 8)},
             {"fp8e4nv", SCALAR("fp8_e4m3", FP8_E4M3, 1)},
             {"fp8e5", SCALAR("fp8_e5m2", FP8_E5M2, 1)},
             {"fp16", SCALAR("half", FLOAT, 2)},
             {"bf16", SCALAR("bfloat16", BFLOAT16, 2)},
             {"fp32", SCALAR("float", FLOAT, 4)},
             {"fp64", SCALAR("double", FLOAT, 8)},
             {"pointer", SCALAR("pointer", POINTER, 8)}};

// A field is a name, a type, and the length of an array or 0.
static int to_field(PyObject *tuple, warplog_field *field) {
    const char *type;
    *field = (warplog_field){0};
    if (!PyArg_ParseTuple(tuple, "ssI", &field->name, &type, &field->extent[0])) return 0;
    field->rank = field->extent[0] > 0;
    for (size_t i = 0; i < sizeof types / sizeof *types; ++i)
        if (!strcmp(types[i].name, type)) field->type = &types[i].type;
    if (!field->type) PyErr_Format(PyExc_TypeError, "%s: warplog has no %s", field->name, type);
    return field->type != NULL;
}

// Gives a site's key, and the bytes that stand for it in a ring.
static PyObject *describe_site(PyObject *Py_UNUSED(self), PyObject *arguments) {
    warplog_field fields[WARPLOG_MAX_FIELDS];
    warplog_site site = {.message = "", .fields = fields};
    const char *condition;
    PyObject *listed;
    if (!PyArg_ParseTuple(arguments, "sysIIIsO!", &site.event, &site.file, &site.function,
                          &site.line, &site.level, &site.flags, &condition, &PyTuple_Type, &listed))
        return NULL;
    if (PyTuple_Size(listed) > WARPLOG_MAX_FIELDS)
        return PyErr_Format(PyExc_ValueError, "a record has at most %d fields, and this has %zd",
                            WARPLOG_MAX_FIELDS, PyTuple_Size(listed));
    for (; site.field_count < PyTuple_Size(listed); ++site.field_count)
        if (!to_field(PyTuple_GetItem(listed, site.field_count), &fields[site.field_count]))
            return NULL;
    site.flags |= WARPLOG_SITE_HAS_FUNCTION;
    warplog_description_writer measured = warplog_describe_for_ring(NULL, condition, &site);
    PyObject *bytes = PyBytes_FromStringAndSize(NULL, measured.bytes);
    if (!bytes) return NULL;
    warplog_describe_for_ring((unsigned char *)PyBytes_AsString(bytes), condition, &site);
    return Py_BuildValue("KN", warplog_key_of(measured.hash), bytes);
}

#define FORMAT(name, triton_type, type, value) "(ssi)"
#define VALUES(name, triton_type, type, value) , #name, #triton_type, 0

// The fields of a watch of a tile of some rank.
static PyObject *health_fields(PyObject *Py_UNUSED(self), PyObject *arguments) {
    int rank;
    if (!PyArg_ParseTuple(arguments, "i", &rank)) return NULL;
    return Py_BuildValue("(" HEALTH_FIELDS(FORMAT) "(ssi)(ssi)(ssi))" HEALTH_FIELDS(VALUES),
                         "first_nan", "int32", rank, "first_inf", "int32", rank, "bad_values",
                         "fp32", BAD_VALUES);
}

// Those that come before the user's values.
static PyObject *span_fields(PyObject *Py_UNUSED(self), PyObject *is_sum) {
    return is_sum == Py_True ? Py_BuildValue("(" SUM_FIELDS(FORMAT) ")" SUM_FIELDS(VALUES))
                             : Py_BuildValue("(" SPAN_FIELDS(FORMAT) ")" SPAN_FIELDS(VALUES));
}

PyMethodDef triton_functions[] = {{"describe_site", describe_site, METH_VARARGS, NULL},
                                  {"health_fields", health_fields, METH_VARARGS, NULL},
                                  {"span_fields", span_fields, METH_O, NULL},
                                  {0}};
