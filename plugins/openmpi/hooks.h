#pragma once
#include "plugin.h"

/* Returns false if Open MPI has no memory hooks here, or they would do harm. The library's own monitor must then watch
 * the memory. */
bool hooks_install(void);

/* Does nothing if the hooks are not installed. */
void hooks_remove(void);
