#include "cures/cures.h"

const Cure rknn_forms_cures[] = {
    {0},
};
