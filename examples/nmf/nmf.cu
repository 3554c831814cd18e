// With CUDA the example's own product is a kernel.
#include "nmf.c"
