#pragma once

/** A port on loopback that stays this process's without listening, so that a job's rank 0 can bind it too. */
int reserve_port(void);
