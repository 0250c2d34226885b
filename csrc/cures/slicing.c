#include "cures/cures.h"

const Cure slicing_cures[] = {
    {0},
};
