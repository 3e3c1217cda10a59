#include "local_link.h"
#include "notes.h"
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { LARGE_TAG = 1, NOTES = 500, PART = 300 << 10 };

void check_link(const char *place, int rank, const char *name)
{
    const char *found = btl_link_name(me.context, me.peers[rank]);
    if (!found || strcmp(found, name) != 0)
        fail_at(place, "rank %d is on the link %s, not %s", rank, found ? found : "(none)", name);
}

static void take_large(const struct btl_message *message, void *count)
{
    CHECK_EQ(message->size, PART);
    CHECK_PATTERN(message->data, PART, btl_endpoint_proc(message->source));
    ++*(int *)count;
}

static void exchange_messages(const void *mine)
{
    int large = 0;
    struct inbox *inbox = open_inbox();
    MUST(btl_set_handler(me.module, LARGE_TAG, take_large, &large));
    barrier();
    for (int rank = 0; rank < me.ranks; rank++) {
        send_notes(&(struct stream){me.context, me.peers[rank], .id = me.rank}, NOTES);
        RETRY(btl_send_any(me.context, me.peers[rank], LARGE_TAG, NULL, 0, mine, PART, 0, NULL));
    }
    MUST(btl_flush(me.context, NULL));
    UNTIL(large == me.ranks && inbox->total == (unsigned)me.ranks * NOTES);
}

/* Each region has a part for each rank, and then a counter. */
static void exchange_memory(const void *mine, enum memory kind)
{
    size_t parts = (size_t)me.ranks * PART;
    struct exposed exposed = expose(parts + sizeof(uint64_t), ALL_ACCESS, kind);
    for (int rank = 0; rank < me.ranks; rank++) {
        const struct remote *remote = &exposed.remotes[rank];
        btl_endpoint *peer = me.peers[rank];
        uint64_t part = remote->address + (size_t)me.rank * PART;
        void *copy = new_zeroed(PART);
        RETRY(btl_put(me.context, peer, mine, PART, part, remote->key, 0, NULL));
        RETRY(btl_atomic(me.context, peer, BTL_ADD, BTL_UINT64, &(uint64_t){1}, NULL, remote->address + parts,
                         remote->key, 0, NULL));
        MUST(btl_flush(me.context, peer));
        RETRY(btl_get(me.context, peer, copy, PART, part, remote->key, 0, NULL));
        MUST(btl_flush(me.context, peer));
        CHECK_PATTERN(copy, PART, me.rank);
        free(copy);
    }
    barrier();
    for (int rank = 0; rank < me.ranks; rank++)
        CHECK_PATTERN(exposed.memory + (size_t)rank * PART, PART, rank);
    CHECK_EQ(*(uint64_t *)(exposed.memory + parts), me.ranks);
    withdraw(&exposed);
}

void exchange_everything(void)
{
    void *mine = new_pattern(PART, me.rank);
    exchange_messages(mine);
    exchange_memory(mine, HEAP_MEMORY);
    exchange_memory(mine, ALLOCATED_MEMORY);
    free(mine);
}

static void install_filter(const struct sock_fprog *program, unsigned action)
{
    unsigned flags = action == SECCOMP_RET_TRAP ? 0 : SECCOMP_FILTER_FLAG_TSYNC;
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
        syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, program) != 0)
        SKIP("system calls cannot be filtered: %s", strerror(errno));
}

void filter_call_with(int call, unsigned index, unsigned value, unsigned action)
{
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args) + index * sizeof(uint64_t)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, action),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    install_filter(&(struct sock_fprog){.len = COUNT_OF(code), .filter = code}, action);
}

void filter_calls(const int *calls, size_t count, unsigned action)
{
    struct sock_filter code[16] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr))};
    struct sock_fprog program = {.len = 1, .filter = code};
    CHECK(count + 3 <= COUNT_OF(code));
    for (size_t i = 0; i < count; i++)
        code[program.len++] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, calls[i], count - i, 0);
    code[program.len++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    code[program.len++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, action);
    install_filter(&program, action);
}

void drop_capabilities(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};
    CHECK_EQ(syscall(SYS_capset, &header, none), 0);
}
