#pragma once
#include "plugin.h"

/* Opens the library's module and fills in plugin.btl, whose btl_finalize closes it again. `threads` says whether
 * several threads may call the BTL. Returns false if the module cannot open. */
bool module_open(bool threads);
