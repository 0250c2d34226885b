#include "binding/handle.h"

PyMethodDef tracing_functions[] = {{0}};
