#include "cures/cures.h"

const Cure recurrent_cures[] = {
    {0},
};
