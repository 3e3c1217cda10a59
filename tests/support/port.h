#pragma once

/** Returns a port on loopback that this process keeps bound without listening, so that a job's rank 0 can bind it
 * too. */
int reserve_port(void);
