#include "cures/cures.h"

const Cure activations_cures[] = {
    {0},
};
