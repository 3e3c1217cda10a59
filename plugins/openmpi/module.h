#pragma once
#include "plugin.h"

/* Opens the library's module for a component, unless the other has. `threads` says whether several threads may call MPI
 * at once. Returns false if the module cannot open. */
bool module_acquire(bool threads);

/* Why the module could not open. */
extern char module_refusal[512];

/* Closes the module once neither component uses it. */
void module_release(void);

/* Closes the module whoever uses it. Callbacks of operations in flight then find plugin.module to be NULL. */
void module_close(void);
