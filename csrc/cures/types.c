#include "cures/cures.h"

const Cure types_cures[] = {
    {0},
};
