#include "cures/cures.h"

const Cure padding_cures[] = {
    {0},
};
