/* The memory that a test's process shares with its ranks. For the harness alone. */
#pragma once
#include "harness.h"
#include <stdatomic.h>

enum verdict { VERDICT_NONE, VERDICT_WRITING, VERDICT_FAILED, VERDICT_SKIPPED };

struct seat {
    _Alignas(64) _Atomic pid_t pid;
    _Atomic(const char *) place;
    atomic_uint barriers;
    atomic_bool finished, stopped, ended;
    atomic_size_t address_size;
    char address[MAX_SHARE];
    char share[MAX_SHARE];
};

struct board {
    _Atomic enum verdict verdict; /* the first rank to give one decides */
    char reason[2048];
    struct seat seats[MAX_RANKS];
    _Alignas(4096) char scratch[SCRATCH_SIZE];
};

extern struct board *board;

static inline bool is_victim(const struct plan *plan, int rank)
{
    return plan->victims >> rank & 1;
}

/* Runs a forked rank from its start to its exit. */
_Noreturn void be_rank(int rank, int ranks, void (*body)(void), const struct plan *plan);
