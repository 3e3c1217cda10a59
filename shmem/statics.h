/* The program's global and static variables. */
#pragma once
#include "runtime.h"

/* Finds the pages of the executable that hold them. */
void statics_find(char **base, size_t *size);

/* Whether statics_share can work: `shared` is shared memory, and no other thread could write meanwhile. */
bool statics_can_share(void *shared, bool has_one_thread);

/* Copies the variables to `shared`, and maps that in their place. */
void statics_share(char *shared);

/* Makes them private again. */
void statics_unshare(void);

/* Says how much of the heap a forked child needs its own copy of. */
void statics_note_heap_use(size_t size);
