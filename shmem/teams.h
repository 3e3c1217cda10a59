/* Teams, and the active sets that stand for them in the older calls. */
#pragma once
#include "runtime.h"

/* The keys of the first teams, from which all others' are derived. */
enum { KEY_OF_WORLD = 1, KEY_OF_SHARED, KEY_OF_SETS, KEY_OF_ENDING };

/* Opening is collective. Closing frees every team and context that is left. */
void teams_open(void);
void teams_close(void);

/* Enters the call, and gives the library's team; or NULL for SHMEM_TEAM_INVALID. */
btl_team *team_enter(const char *call, shmem_team_t team);

/* Enters the call, and gives the team of an active set. It ends the job unless this PE is in the set. */
btl_team *active_set_enter(const char *call, int start, int log_stride, int size, const long *sync);

/* Returns NULL unless the library's team stands for a predefined one. */
const char *team_name(const btl_team *team);
