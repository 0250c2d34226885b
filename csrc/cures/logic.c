#include "cures/cures.h"

const Cure logic_cures[] = {
    {0},
};
