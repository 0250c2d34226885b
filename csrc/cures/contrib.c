#include "cures/cures.h"

const Cure contrib_cures[] = {
    {0},
};
