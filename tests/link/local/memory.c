/* Puts and gets on the local link: by mapped memory, by cross-memory attach, and through the rings when neither
 * works. */
#include "wire/key.h"

#include "support/local_link.h"
#include <linux/seccomp.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/uio.h>

enum { SIZE = 64 << 10 };

static void *pointer_to(const struct exposed *exposed, int rank, size_t offset)
{
    const struct remote *remote = &exposed->remotes[rank];
    return btl_direct_pointer(me.context, me.peers[rank], remote->address + offset, remote->key);
}

RANKS_TEST(unit_local, direct_pointers_lead_to_allocated_memory_of_local_peers_alone, .ranks = 3, .params = LOCAL,
           .rank_params[2] = "local=off", .with_fabric = true)
{
    struct exposed allocated = expose(SIZE, ALL_ACCESS, ALLOCATED_MEMORY);
    struct exposed plain = expose(SIZE, ALL_ACCESS, HEAP_MEMORY);
    struct exposed revocable = expose(SIZE, ALL_ACCESS | BTL_REVOCABLE, ALLOCATED_MEMORY);
    if (me.rank == 2) {
        CHECK(!pointer_to(&allocated, 0, 0));
    } else {
        int peer = !me.rank;
        char *pointer = pointer_to(&allocated, peer, 0);
        CHECK(pointer && pointer_to(&allocated, peer, SIZE - 1) == pointer + SIZE - 1);
        fill_pattern(pointer, SIZE, peer);
        CHECK(pointer_to(&allocated, me.rank, 0) == allocated.memory);
        CHECK(!pointer_to(&allocated, peer, SIZE) && !pointer_to(&allocated, peer, -1));
        CHECK(!pointer_to(&allocated, 2, 0) && !pointer_to(&plain, peer, 0) && !pointer_to(&revocable, peer, 0));
    }
    barrier();
    if (me.rank != 2)
        CHECK_PATTERN(allocated.memory, SIZE, me.rank);
    withdraw(&allocated);
    withdraw(&plain);
    withdraw(&revocable);
}

RANKS_TEST(unit_local, a_direct_pointer_stays_mapped_when_its_peer_dies, .params = LOCAL, .victims = 1 << 1)
{
    struct exposed exposed = expose(SIZE, ALL_ACCESS, ALLOCATED_MEMORY);
    struct errors *errors = record_errors();
    fill_pattern(exposed.memory, SIZE, me.rank);
    barrier();
    if (me.rank == 1)
        QUIETLY_UNTIL(rank_ended(0));
    char *pointer = pointer_to(&exposed, 1, 0);
    kill_rank(1);
    UNTIL(errors->count && !pointer_to(&exposed, 1, 0));
    step_for(me.context, 10);
    CHECK_PATTERN(pointer, SIZE, 1);
    free(exposed.remotes);
}

/* Puts a pattern into rank 1 and gets it back. Returns the status of the flush. */
static int put_and_get(const struct remote *remote, size_t offset)
{
    static char out[SIZE], in[SIZE];
    fill_pattern(out, SIZE, offset);
    memset(in, 0, SIZE);
    int status = btl_put(me.context, me.next, out, SIZE, remote->address + offset, remote->key, 0, NULL);
    if (status < 0 || (status = btl_flush(me.context, NULL)) < 0)
        return status;
    RETRY(btl_get(me.context, me.next, in, SIZE, remote->address + offset, remote->key, 0, NULL));
    MUST(btl_flush(me.context, NULL));
    CHECK_PATTERN(in, SIZE, offset);
    return 0;
}

RANKS_TEST(unit_local, mapped_memory_needs_no_packet_and_no_progress_at_the_target, .params = LOCAL " cross_memory=off",
           .silent = RANK_BIT(1))
{
    struct exposed exposed = expose(SIZE + 8, ALL_ACCESS, ALLOCATED_MEMORY);
    CHECK(pointer_to(&exposed, !me.rank, 0));
    quiet_barrier();
    if (me.rank == 0) {
        uint64_t before = 1, operations = counters_of(me.module).native_operations;
        MUST(put_and_get(exposed.next, 0));
        MUST(btl_atomic(me.context, me.next, BTL_ADD, BTL_UINT64, &(uint64_t){5}, &before, exposed.next->address + SIZE,
                        exposed.next->key, 0, NULL));
        MUST(btl_flush(me.context, NULL));
        CHECK_EQ(before, 0);
        CHECK_EQ(counters_of(me.module).native_operations, operations);
    }
    quiet_barrier();
    CHECK(me.rank == 0 || *(uint64_t *)(exposed.memory + SIZE) == 5);
    withdraw(&exposed);
}

static void need_cross_memory(void)
{
    char byte;
    struct iovec here = {&byte, 1}, there = {&me, 1};
    if (process_vm_readv(pid_of(!me.rank), &here, 1, &there, 1, 0) != 1)
        SKIP("this system forbids cross-memory attach");
}

RANKS_TEST(unit_local, cross_memory_attach_keeps_to_the_key_and_needs_no_progress, .params = LOCAL,
           .silent = RANK_BIT(1))
{
    need_cross_memory();
    struct exposed open = expose(SIZE, ALL_ACCESS, HEAP_MEMORY), read_only = expose(SIZE, BTL_READ, HEAP_MEMORY);
    struct exposed released = expose(SIZE, ALL_ACCESS, HEAP_MEMORY);
    MUST(btl_deregister(released.region));
    quiet_barrier();
    if (me.rank == 0) {
        CHECK_EQ(put_and_get(open.next, 1), -ERANGE);
        CHECK_EQ(put_and_get(read_only.next, 0), -EACCES);
        CHECK_EQ(put_and_get(released.next, 0), -EACCES);
        MUST(put_and_get(open.next, 0));
        CHECK_EQ(counters_of(me.module).native_operations, 2);
    }
    quiet_barrier();
    CHECK(all_zero(read_only.memory, SIZE) && all_zero(released.memory, SIZE));
    withdraw(&open);
    withdraw(&read_only);
    free(released.memory);
    free(released.remotes);
}

static void answer_cross_memory_with(unsigned action)
{
    filter_calls((int[]){SYS_process_vm_readv, SYS_process_vm_writev}, 2, action);
}

static void exchange_through_rings(void)
{
    uint64_t before = counters_of(me.module).native_operations;
    exchange_everything();
    CHECK_LINK(!me.rank, "local");
    CHECK_EQ(counters_of(me.module).native_operations, before);
}

RANKS_TEST(unit_local, cross_memory_off_never_tries_it, .params = LOCAL " cross_memory=off")
{
    answer_cross_memory_with(SECCOMP_RET_KILL_PROCESS);
    exchange_through_rings();
}

RANKS_TEST(unit_local, rings_stand_in_where_cross_memory_is_forbidden, .params = LOCAL)
{
    answer_cross_memory_with(SECCOMP_RET_ERRNO | EPERM);
    exchange_through_rings();
}

RANKS_TEST(unit_local, rings_stand_in_when_cross_memory_is_forbidden_later_at_one_end, .params = LOCAL)
{
    exchange_everything();
    if (me.rank == 0) {
        answer_cross_memory_with(SECCOMP_RET_ERRNO | EPERM);
        exchange_through_rings();
    } else {
        exchange_everything();
    }
}

RANKS_TEST(unit_local, a_key_that_points_outside_the_heap_is_not_followed, .params = LOCAL " shared_heap=1m")
{
    struct exposed exposed = expose(SIZE, ALL_ACCESS, ALLOCATED_MEMORY);
    const uint64_t offsets[] = {8, MIB - 4096, MIB, UINT64_MAX - 4095};
    for (size_t i = 0; me.rank == 0 && i < COUNT_OF(offsets); i++) {
        struct key key;
        memcpy(&key, exposed.next->key, sizeof key);
        key.seal += offsets[i] - key.heap_offset;
        key.heap_offset = offsets[i];
        CHECK(!btl_direct_pointer(me.context, me.next, key.base, &key));
        struct remote remote = {.address = key.base};
        memcpy(remote.key, &key, sizeof key);
        /* The transfer may succeed, because the library may still reach the region by another path. */
        int status = put_and_get(&remote, 0);
        CHECK(status == 0 || status == -EINVAL || status == -EACCES);
    }
    withdraw(&exposed);
}

RANKS_TEST(unit_local, a_direct_pointer_stays_the_same_as_more_of_the_heap_is_mapped, .params = LOCAL)
{
    const size_t large = 100 * (size_t)MIB;
    struct exposed first = expose(SIZE, ALL_ACCESS, ALLOCATED_MEMORY);
    char *before = btl_direct_pointer(me.context, me.next, first.next->address, first.next->key);
    struct exposed second = expose(large, ALL_ACCESS, ALLOCATED_MEMORY);
    char *last = btl_direct_pointer(me.context, me.next, second.next->address + large - 1, second.next->key);
    CHECK(before && last && before == btl_direct_pointer(me.context, me.next, first.next->address, first.next->key));
    *before = 1;
    *last = 2;
    MUST(btl_put(me.context, me.next, &(char){3}, 1, first.next->address + 1, first.next->key, 0, NULL));
    barrier();
    CHECK(first.memory[0] == 1 && second.memory[large - 1] == 2 && first.memory[1] == 3);
    withdraw(&first);
    withdraw(&second);
}
