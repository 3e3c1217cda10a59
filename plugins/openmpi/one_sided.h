#pragma once
#include "plugin.h"

/* Enters the functions and limits for registration, put, get, atomics and flush into `btl`. */
void one_sided_fill(mca_btl_base_module_t *btl);

/* Frees the spare requests. Call it after btl_close, which ends the requests that are still in flight. */
void one_sided_close(void);
