/* Peers that are there to be killed or stopped. */
#pragma once
#include "harness.h"

/** Calls btl_progress, whatever it returns, and gives way to other processes when idle. */
void serve(void);
_Noreturn void serve_for_ever(void);

/** Waits for the end of the test with no call of the library. Only a SILENT rank answers nobody meanwhile. */
_Noreturn void sleep_for_ever(void);

/** Forks a rank that has no module. The child runs `life` and exits. */
pid_t spawn(void (*life)(void));

/** Waits for a child, which must have exited with 0 or, given a signal, died of that. */
void reap(pid_t child, int signal);

/** Carries on in a pid namespace of its own, where peers take it to be on another host and cannot see it exit.
 * For a victim that has no module yet, and whose body never returns. */
void leave_host(void);

/** As kill_rank, for a rank that has called leave_host. */
void kill_remote_rank(int rank);

/** Skips on shm, where a peer that is halted inside libfabric can hang or deafen the others. */
void skip_if_halting_hangs_provider(void);
