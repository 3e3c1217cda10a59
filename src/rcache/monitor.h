/* The monitor learns of unmapped memory, through one userfaultfd for the process and through btl_memory_released.
 *
 * Both only append to a log of fixed size, because they run while some thread is inside munmap or free. The caller must
 * serialise the calls that start, stop and watch. */
#pragma once
#include "base/util.h"

struct range {
    uintptr_t start, end;
};

/* Whether the kernel lets this process watch its memory. Any thread may ask at any time. */
bool monitor_is_possible(void);

/* Each successful start needs one stop. */
bool monitor_start(void);
void monitor_stop(void);

/* Closes the descriptors. A forked child must call this, because the inherited userfaultfd would act on the parent. */
void monitor_forget(void);

bool monitor_watch(struct range range);
void monitor_unwatch(struct range range);

/* Returns false while an unmapping is under way that the log may not show yet. */
bool monitor_is_current(void);

/* Whether the range is private memory. Pages of shared memory can be replaced, by truncation, with no event. */
bool monitor_is_private(struct range range);

uint64_t monitor_log_end(void);

/* Gives the next released range and moves the cursor. If unread entries were overwritten, it gives all of memory. */
bool monitor_log_next(uint64_t *cursor, struct range *range);
