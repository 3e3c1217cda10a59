/* Numbers that a peer must not be able to guess, however many of them it has seen. */
#pragma once
#include "base/util.h"
#include <sodium/crypto_shorthash.h>

/* These take a system call. */
void random_fill(void *bytes, size_t size);
uint64_t random_draw(void);

/* A one-way hash of a secret number, which is safe to show to a peer. */
uint64_t random_digest(uint64_t number);

/* A cheap source for keys and ids: a keyed hash of a count. Its user guards it against other threads. */
struct random_source {
    unsigned char key[crypto_shorthash_KEYBYTES];
    uint64_t count;
};

void random_init(struct random_source *source);
uint64_t random_next(struct random_source *source);
