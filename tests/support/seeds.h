/* Tests that repeat a trial with one seed after another, and kill ranks at seeded moments.
 *
 * TEST_KILLS=N sets the number of trials, and TEST_SEED=N the first seed. */
#pragma once
#include <criterion/criterion.h>
#include <stdint.h>

/** Calls `trial`, in the test's process, with `count` seeds. */
void try_seeds(void (*trial)(uint64_t seed), uint64_t count);

/** Prints the seed of a trial that did not return. */
void tell_seed(void);

#define SEEDS_TEST(suite, name, trial, count) \
    Test(suite, name, .fini = tell_seed)      \
    {                                         \
        try_seeds(trial, count);              \
    }

/** Has the kernel kill this rank within that many microseconds, at a moment that `random` chooses. */
void die_within(uint64_t microseconds, uint64_t random);
