#include "cures/cures.h"

const Cure tvm_forms_cures[] = {
    {0},
};
