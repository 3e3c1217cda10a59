/* The log, which is silent unless log_level asks for it. The level is the process's: the latest open sets it. */
#pragma once
#include "base/util.h"

/* The numbers are those of enum btl_log_level. */
enum log_level { LOG_OFF, LOG_ERROR, LOG_WARN, LOG_INFO, LOG_DEBUG };

extern const char *const log_level_names[];

void log_set_level(enum log_level level);
COLD PRINTF(2) void log_print(enum log_level level, const char *format, ...);
