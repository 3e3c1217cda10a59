/* Learns of unmapped memory, through one userfaultfd for the process and through btl_memory_released.
 *
 * Both only append to a log in fixed storage, since they run while some thread is inside munmap or free. The caller
 * keeps the calls that start, stop and watch apart from each other. */
#pragma once
#include "base/util.h"

struct range {
    uintptr_t start, end;
};

/* Counted. False when the kernel offers no userfaultfd. */
bool monitor_start(void);
void monitor_stop(void);

/* In a forked child, where the inherited descriptor would act on the parent. */
void monitor_forget(void);

bool monitor_watch(struct range range);
void monitor_unwatch(struct range range);

/* False while an unmapping is under way that the log may not show yet. */
bool monitor_is_current(void);

/* Whether the range is private memory. Pages of shared memory can be replaced, by truncation, with no event. */
bool monitor_is_private(struct range range);

uint64_t monitor_log_end(void);

/* Gives the next released range and moves the cursor. If the log has overrun the cursor, that is all of memory. */
bool monitor_log_next(uint64_t *cursor, struct range *range);
