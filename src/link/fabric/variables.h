/* The FI_* variables that suit us. libfabric has no other way to be told, so they stand in the environment while it
 * reads them, and no longer. Those that the user has set are left alone. */
#pragma once
#include <stdbool.h>

/* Other threads that call this wait until variables_withdraw. `lacks_cache` is as in struct fabric_wish. */
void variables_set(bool lacks_cache);
void variables_withdraw(void);
