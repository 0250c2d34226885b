#include "cures/cures.h"

const Cure pooling_cures[] = {
    {0},
};
