/* Catches what this process prints on standard error. */
#pragma once

void catch_output(void);

/** Stops catching, and returns the start of what was printed. It lasts until the next call. */
const char *caught_output(void);
