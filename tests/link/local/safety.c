/* The local link must withstand a broken peer, a killed peer and another user. The suite slow_kills also kills a peer
 * at seeded moments. */
#include "fixture.h"
#include "support/local_link.h"
#include "support/notes.h"
#include "support/victim.h"
#include <fcntl.h>
#include <sched.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

enum { READER, SCRIBBLER, HONEST, SEEDS = 3, NOTES = 300, NOBODY = 65534 };

struct vandalism {
    enum damage damage;
    uint64_t seed;
};

static void read_beside_a_scribbler(void)
{
    const struct vandalism *vandalism = me.plan->data;
    struct inbox *inbox = open_inbox();
    struct stream stream = {me.context, me.peers[READER], .id = me.rank};
    record_errors();
    if (me.rank != READER) {
        send_notes(&stream, 1);
        MUST(btl_flush(me.context, NULL));
    }
    barrier();
    if (me.rank == SCRIBBLER)
        scribble(me.peers[READER], vandalism->damage, vandalism->seed);
    barrier();
    if (me.rank == SCRIBBLER)
        sleep_for_ever();
    if (me.rank == HONEST) {
        send_notes(&stream, NOTES);
        MUST(btl_flush(me.context, NULL));
        return;
    }
    UNTIL(inbox->next[HONEST] == 1 + NOTES);
    CHECK_EQ(inbox->next[SCRIBBLER], 1);
    UNTIL(vandalism->damage > DAMAGE_RECORDS || counters_of(me.module).packets_dropped);
    /* The context must still be able to sleep, which shows that the damage does not keep it spinning. */
    UNTIL(btl_arm(me.context) == 0);
}

#define SCRIBBLED(name, damage)                                                                   \
    Test(unit_local, name)                                                                        \
    {                                                                                             \
        for (uint64_t seed = 1; seed <= SEEDS; seed++)                                            \
            RUN_RANKS(read_beside_a_scribbler, .ranks = 3, .params = LOCAL " close_timeout=10ms", \
                      .victims = RANK_BIT(SCRIBBLER), .data = &(struct vandalism){damage, seed}); \
    }

SCRIBBLED(scribbled_sizes_harm_no_other_sender, DAMAGE_SIZES)
SCRIBBLED(scribbled_records_harm_no_other_sender, DAMAGE_RECORDS)
SCRIBBLED(a_scribbled_slot_harms_no_other_sender, DAMAGE_SLOT)
SCRIBBLED(scribbled_calls_harm_no_other_sender, DAMAGE_CONTROLS)

/* Calls `visit` with the path of each of a rank's shared files, and returns how many there are. */
static int each_shared_file(int rank, void (*visit)(const char *path))
{
    int count = 0;
    for (int descriptor = 0; descriptor < 256; descriptor++) {
        char path[64], target[256] = {0};
        snprintf(path, sizeof path, "/proc/%d/fd/%d", pid_of(rank), descriptor);
        if (readlink(path, target, sizeof target - 1) > 0 && strstr(target, "memfd:btlofi-")) {
            visit(path);
            count++;
        }
    }
    return count;
}

static void check_sealed_and_private(const char *path)
{
    struct stat facts;
    int file = open(path, O_RDWR);
    CHECK(file >= 0 && fstat(file, &facts) == 0);
    CHECK_EQ(facts.st_mode & (S_IRWXG | S_IRWXO), 0);
    CHECK_EQ(facts.st_nlink, 0);
    CHECK(ftruncate(file, 0) < 0 && errno == EPERM);
    close(file);
}

RANKS_TEST(unit_local, shared_files_are_nameless_private_and_cannot_be_cut_short, .params = LOCAL)
{
    /* Only rank 0 looks, because a rank that opens its peer's files, or attaches to it, holds a third file for a
     * moment. */
    if (me.rank == 0)
        CHECK_EQ(each_shared_file(1, check_sealed_and_private), 2);
    quiet_barrier();
    exchange_everything();
}

static void check_closed_to_nobody(const char *path)
{
    CHECK_EQ(seteuid(NOBODY), 0);
    CHECK(open(path, O_RDONLY) < 0 && errno == EACCES);
    CHECK_EQ(seteuid(0), 0);
}

RANKS_TEST(unit_local, another_user_cannot_open_our_memory_and_takes_the_fabric, .params = LOCAL, .start = START_BARE,
           .victims = RANK_BIT(1), .with_fabric = true)
{
    if (geteuid() != 0 || seteuid(NOBODY) < 0)
        SKIP("there is no second user: that takes root, outside a user namespace");
    CHECK_EQ(seteuid(0), 0);
    if (me.rank == 1) {
        address_of(0);
        CHECK_EQ(each_shared_file(0, check_closed_to_nobody), 2);
        CHECK_EQ(setuid(NOBODY), 0);
    }
    open_module("interface=lo");
    add_rank(0);
    add_rank(1);
    exchange_everything();
    CHECK_LINK(!me.rank, "fabric");
    barrier();
    if (me.rank == 1)
        serve_for_ever();
}

/* Each rank gets empty folders of its own, so that other programs' files do not count. */
RANKS_TEST(unit_local, nothing_is_ever_put_in_dev_shm_or_tmp, .params = LOCAL, .start = START_BARE)
{
    static const char *const folders[] = {"/dev/shm", "/tmp"};
    /* Open a module once beforehand, so that libraries are loaded before the mounts below can hide them. */
    open_module(NULL);
    MUST(close_module());
    if (unshare(CLONE_NEWNS) < 0 || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0)
        SKIP("no mount namespace can be made: %s", strerror(errno));
    for (size_t i = 0; i < COUNT_OF(folders); i++)
        if (mount("empty", folders[i], "tmpfs", 0, NULL) < 0)
            SKIP("no tmpfs can be mounted on %s: %s", folders[i], strerror(errno));
    open_module(NULL);
    quiet_barrier();
    add_rank(0);
    add_rank(1);
    exchange_everything();
    CHECK_LINK(!me.rank, "local");
    /* The folders are empty even during traffic, so a kill can leave nothing behind in them. */
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        CHECK_EQ(count_entries(folders[i]), 0);
        CHECK_EQ(umount2(folders[i], MNT_DETACH), 0);
    }
    barrier();
}
