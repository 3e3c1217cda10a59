#pragma once
#include "runtime.h"

/* Completes the default context's operations, and then waits for all PEs. */
void barrier_all(const char *call);
