#include "binding/handle.h"

PyMethodDef retyping_functions[] = {{0}};
