#include "cures/cures.h"

const Cure shapes_cures[] = {
    {0},
};
