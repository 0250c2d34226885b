#include "binding/handle.h"

PyMethodDef ranges_functions[] = {{0}};
