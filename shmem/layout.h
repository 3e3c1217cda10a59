/* Where the executable keeps its variables and constants. */
#pragma once
#include "runtime.h"

#include <unistd.h>

/* Fills in runtime.statics and its counts, which then last as long as the process. */
void layout_find(void);

/* Whether some page holds both variables and code, as after linking with -N. */
bool layout_mixes_code(void);

static inline size_t page_size(void)
{
    return (size_t)sysconf(_SC_PAGESIZE);
}

static inline uintptr_t whole_pages(uintptr_t size)
{
    return (size + page_size() - 1) & -page_size();
}
