#include "binding/handle.h"

PyMethodDef steps_functions[] = {{0}};
