#include "cures/cures.h"

const Cure sequences_cures[] = {
    {0},
};
