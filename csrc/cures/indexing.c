#include "cures/cures.h"

const Cure indexing_cures[] = {
    {0},
};
