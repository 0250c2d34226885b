#include "binding/handle.h"

PyMethodDef cutting_functions[] = {{0}};
