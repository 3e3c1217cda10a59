/* Numbers that a peer must not be able to guess, however many of them it has seen. */
#pragma once
#include "base/util.h"
#include <sodium/crypto_shorthash.h>

/* Takes a system call. */
uint64_t random_draw(void);

/* Stands for a random number, and does not give it away. */
uint64_t random_digest(uint64_t number);

/* A cheap source for keys and ids: a keyed hash of a count. Its user guards it against other threads. */
struct random_source {
    unsigned char key[crypto_shorthash_KEYBYTES];
    uint64_t count;
};

void random_init(struct random_source *source);
uint64_t random_next(struct random_source *source);
