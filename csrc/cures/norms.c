#include "cures/cures.h"

const Cure norms_cures[] = {
    {0},
};
