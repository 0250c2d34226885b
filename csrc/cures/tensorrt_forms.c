#include "cures/cures.h"

const Cure tensorrt_forms_cures[] = {
    {0},
};
