/* A gate that keeps fork, and the end of the process, from striking while one of our threads is inside libfabric. A
 * child would otherwise inherit a lock that nobody is left to release, and an exit would pull libfabric away. */
#pragma once
#include <stdbool.h>

/* Any number of threads may be inside, and one may enter again. */
void gate_enter(void);
void gate_leave(void);

/* Has the gate shut before the fork handlers that have been registered so far run. A lower library's may take a lock
 * that a thread inside still needs, so call it again once libfabric has started. */
void gate_mind_forks(void);

/* Once this is true it stays so, and no background thread may begin more work. */
bool process_is_ending(void);
