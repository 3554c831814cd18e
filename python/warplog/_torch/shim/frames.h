// Reads the calling thread's own Python frames, without the GIL. They cannot change while the
// thread is in native code, and they keep alive all that they point to.
#ifndef WARPLOG_SHIM_FRAMES_H
#define WARPLOG_SHIM_FRAMES_H

#include <Python.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct python_frame {
    void *handle; // NULL past the outermost
    PyCodeObject *code;
    int offset; // of its current instruction, for PyCode_Addr2Line
} python_frame;

python_frame innermost_frame(void);
python_frame outer_frame(python_frame of);
PyObject *first_argument(python_frame of);

#ifdef __cplusplus
}
#endif

#endif
