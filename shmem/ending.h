/* The ways in which a job ends without shmem_finalize. */
#pragma once
#include "runtime.h"

/* Between these two, this PE follows another's shmem_global_exit. Close only when every PE is finalising. */
void ending_open(void);
void ending_close(void);

/* Call it last in the exit of a PE whose job is ending already. It returns only if the exit may go on. */
void ending_finish(void);

/* Ends the job, because this PE exits with a failure and has not finalised. */
_Noreturn void ending_fail(int status);

/* Does ending_fail in a few seconds, unless the program's exit handlers have finalised by then. */
void ending_limit_clean_up(int status);
