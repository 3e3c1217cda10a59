#include "base/clock.h"

_Atomic uint64_t clock_lead;
