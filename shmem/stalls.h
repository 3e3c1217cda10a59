#pragma once
#include "runtime.h"

/* The handler for the parameter stall_report. */
void explain_stall(btl_module *module, double seconds, void *data);
