#include "seeds.h"
#include "check.h"
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <time.h>

static uint64_t current;
static bool trying;

static uint64_t number_from(const char *variable, uint64_t preset)
{
    const char *text = getenv(variable);
    return text && *text ? strtoull(text, NULL, 10) : preset;
}

void try_seeds(void (*trial)(uint64_t seed), uint64_t count)
{
    current = number_from("TEST_SEED", 0);
    trying = true;
    for (uint64_t left = number_from("TEST_KILLS", count); left; left--, current++)
        trial(current);
    trying = false;
}

void tell_seed(void)
{
    if (trying)
        fprintf(stderr, "%s/%s stopped at TEST_SEED=%" PRIu64 "\n", criterion_current_test->category,
                criterion_current_test->name, current);
}

void die_within(uint64_t microseconds, uint64_t random)
{
    timer_t timer;
    long delay = 1 + (long)(random % microseconds);
    struct sigevent death = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
    CHECK_EQ(timer_create(CLOCK_MONOTONIC, &death, &timer), 0);
    CHECK_EQ(timer_settime(timer, 0, &(struct itimerspec){.it_value = {delay / 1000000, delay % 1000000 * 1000}}, NULL),
             0);
}
