#include "binding/handle.h"

PyMethodDef costs_functions[] = {{0}};
