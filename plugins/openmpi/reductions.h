#pragma once
#include "plugin.h"

/* Replaces those of Open MPI's built-in reductions that give wrong results. Open MPI must have chosen its own. */
void reductions_mend(void);
