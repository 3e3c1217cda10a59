#include "base/beacon.h"
#include "base/random.h"
#include "support/victim.h"
#include <sys/resource.h>

RANKS_TEST(unit_beacon, is_lit_for_any_number_of_looks_until_it_is_put_out, BARE_PROCESS)
{
    uint64_t id = random_draw();
    int beacon = beacon_light(id);
    CHECK(beacon >= 0);
    for (int look = 0; look < 10000; look++)
        CHECK(!beacon_is_out(id));
    CHECK(beacon_is_out(id + 1));
    CHECK_EQ(beacon_light(id), -1);
    beacon_put_out(&beacon);
    CHECK(beacon_is_out(id));
}

RANKS_TEST(unit_beacon, goes_out_although_a_child_has_it_too, BARE_PROCESS)
{
    uint64_t id = random_draw();
    int beacon = beacon_light(id);
    spawn(sleep_for_ever);
    CHECK(!beacon_is_out(id));
    beacon_put_out(&beacon);
    CHECK(beacon_is_out(id));
}

RANKS_TEST(unit_beacon, is_not_taken_to_be_out_by_one_who_cannot_look, BARE_PROCESS)
{
    struct rlimit limit;
    uint64_t id = random_draw();
    CHECK_EQ(getrlimit(RLIMIT_NOFILE, &limit), 0);
    CHECK_EQ(setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, limit.rlim_max}), 0);
    bool is_out = beacon_is_out(id);
    CHECK_EQ(setrlimit(RLIMIT_NOFILE, &limit), 0);
    CHECK(!is_out);
}
