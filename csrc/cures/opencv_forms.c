#include "cures/cures.h"

const Cure opencv_forms_cures[] = {
    {0},
};
