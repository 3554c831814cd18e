// The interpreter's frames, which only its internal headers describe. Those do not compile as C++.
#define Py_BUILD_CORE_MODULE
#include "frames.h"

#if PY_VERSION_HEX >= 0x030e0000
#include <internal/pycore_interpframe.h>
#else
#include <internal/pycore_frame.h>
#endif

static python_frame first_complete(_PyInterpreterFrame *frame) {
    while (frame && _PyFrame_IsIncomplete(frame)) frame = frame->previous;
    if (!frame) return (python_frame){NULL, NULL, 0};
#if PY_VERSION_HEX >= 0x030d0000
    PyCodeObject *code = _PyFrame_GetCode(frame);
#else
    PyCodeObject *code = frame->f_code;
#endif
    return (python_frame){frame, code,
                          _PyInterpreterFrame_LASTI(frame) * (int)sizeof(_Py_CODEUNIT)};
}

python_frame innermost_frame(void) {
    PyThreadState *thread = PyGILState_GetThisThreadState();
#if PY_VERSION_HEX >= 0x030d0000
    return first_complete(thread ? thread->current_frame : NULL);
#else
    return first_complete(thread ? thread->cframe->current_frame : NULL);
#endif
}

python_frame outer_frame(python_frame of) {
    return first_complete(((_PyInterpreterFrame *)of.handle)->previous);
}

PyObject *first_argument(python_frame of) {
#if PY_VERSION_HEX >= 0x030e0000
    return PyStackRef_AsPyObjectBorrow(((_PyInterpreterFrame *)of.handle)->localsplus[0]);
#else
    return ((_PyInterpreterFrame *)of.handle)->localsplus[0];
#endif
}
