#include "cures/cures.h"

const Cure reductions_cures[] = {
    {0},
};
