#include "cures/cures.h"

const Cure products_cures[] = {
    {0},
};
