#include "cures/cures.h"

const Cure arithmetic_cures[] = {
    {0},
};
