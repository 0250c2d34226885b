#include "cures/cures.h"

const Cure resizing_cures[] = {
    {0},
};
