#include "binding/handle.h"

PyMethodDef editing_functions[] = {{0}};
