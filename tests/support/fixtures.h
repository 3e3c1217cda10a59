/* Things that many tests need inside a rank. */
#pragma once
#include "check.h"
#include <stdatomic.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define ALL_ACCESS (BTL_READ | BTL_WRITE | BTL_ATOMIC)

/** The next number of the sequence that `*state` seeds. */
uint64_t splitmix64(uint64_t *state);

/** Fills memory with bytes that depend on the seed and on their offset. */
void fill_pattern(void *data, size_t size, uint64_t seed);

/** The offset of the first byte that is not as fill_pattern left it, or `size`. */
size_t pattern_mismatch(const void *data, size_t size, uint64_t seed);

#define CHECK_PATTERN(data, size, seed) check_pattern(HERE, data, size, seed)
void check_pattern(const char *place, const void *data, size_t size, uint64_t seed);

/** Return zeroed or patterned memory, which the caller frees. */
void *new_zeroed(size_t size);
void *new_pattern(size_t size, uint64_t seed);

bool all_zero(const void *data, size_t size);

/** What a peer needs to reach a region. */
struct remote {
    uint64_t address;
    unsigned char key[BTL_MAX_KEY_SIZE];
};

struct remote remote_of(const btl_region *region, const void *address);

enum memory { HEAP_MEMORY, ALLOCATED_MEMORY };

/** Zeroed memory that each rank has opened to the others. */
struct exposed {
    unsigned char *memory;
    enum memory kind;
    btl_region *region;
    struct remote *remotes;    /* by rank */
    const struct remote *next; /* that of me.next */
};

/** All ranks call these together. withdraw flushes me.context first. */
struct exposed expose(size_t size, unsigned access, enum memory kind);
void withdraw(struct exposed *exposed);

struct btl_attributes attributes_of(btl_module *module);
struct btl_counters counters_of(btl_module *module);

/** A handler that adds one to the atomic_int at `count`. */
void count_message(const struct btl_message *message, void *count);

/** What an error handler has heard. */
struct errors {
    atomic_int count;    /* errors, not counting goodbyes; the fields after `goodbyes` describe the latest */
    atomic_int goodbyes; /* peers that closed in good order */
    int status, peer_lost;
    uint64_t proc;
    char text[512];
};

/** Sets an error handler on me.module, so that progress returns no errors. Returns where it notes what it hears. */
struct errors *record_errors(void);

/** This process's resident bytes, and the entries of a folder such as /proc/self/fd. */
size_t resident_bytes(void);
int count_entries(const char *folder);

/** True under ASan or TSan, whose own use of memory hides the program's. */
bool sanitized(void);
