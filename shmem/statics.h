/* The program's global and static variables, in shared memory. */
#pragma once
#include "runtime.h"

/* How another process of this host finds the file that holds a PE's variables. */
struct statics_file {
    uint64_t device, inode, size; /* all 0 if there is no file */
    int32_t pid, descriptor;
};

/* Moves the variables to a shared file for good, at the same addresses, unless some store could be lost meanwhile. */
void statics_share(void);

/* Gives our file, which the others can map until statics_close_file. */
struct statics_file statics_file(void);
void statics_close_file(void);

/* Maps runtime.variables_size bytes of another PE's file. Returns NULL if it cannot. */
char *statics_map(const struct statics_file *file);

/* Copies whole pages of the executable to memory that is zeroed. */
void statics_copy(char *to, const char *from, size_t size);

/* Says how much of the heap a forked child needs its own copy of. */
void statics_note_heap_use(size_t size);
