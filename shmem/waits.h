#pragma once
#include "runtime.h"

/* Serves the other PEs until `holds` returns nonzero. Any access of theirs to this PE wakes the wait. */
void wait_for(const char *call, int (*holds)(void *data), void *data);

/* Serves the other PEs once, after a test that has failed. */
void give_way(const char *call);

/* Prints a line about this thread's wait_for. Returns false if it is in none. */
bool wait_explain(FILE *stream);
