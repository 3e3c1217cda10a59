/* The shim must really refuse, delay and reorder as its profiles say. */
#include "rig.h"
#include <string.h>

enum { SIZE = 8, TARGET = 4096, RESULT = 8192 };

static bool is_offered(void)
{
    struct fi_info *info;
    int result = rig.getinfo(FI_VERSION(1, 17), NULL, NULL, 0, rig.hints, &info);
    if (result == 0)
        fi_freeinfo(info);
    return result == 0;
}

static void refuse_hints(void)
{
    int *mr_mode = &rig.hints->domain_attr->mr_mode;
    for (int bit = FI_MR_LOCAL; bit <= FI_MR_ENDPOINT; bit <<= 1) {
        *mr_mode ^= bit;
        CHECK_EQ(is_offered(), !(rig.info->domain_attr->mr_mode & bit));
        *mr_mode ^= bit;
    }
    rig.hints->mode = 0;
    CHECK_EQ(is_offered(), !rig.info->mode);
    rig.hints->mode = FI_CONTEXT2;
    rig.hints->tx_attr->msg_order = FI_ORDER_SAS;
    CHECK(!is_offered());
}

Test(unit_shim, refuses_hints_that_lack_a_mode_or_want_order)
{
    with_rig("efa-direct", MISCHIEVOUS, refuse_hints, NULL);
    with_rig("cxi", MISCHIEVOUS, refuse_hints, NULL);
}

static int write_error(uint64_t address, uint64_t key)
{
    MUST((int)rig_write(rig.memory, SIZE, address, key));
    return rig_wait().err;
}

static void check_keys(void)
{
    char *target = rig.memory + TARGET;
    bool virtual = rig.info->domain_attr->mr_mode & FI_MR_VIRT_ADDR;
    uint64_t base = virtual ? (uintptr_t)target : 0, other_base = virtual ? 0 : (uintptr_t)target;
    struct fid_mr *writable = rig_register(target, SIZE, FI_REMOTE_WRITE);
    struct fid_mr *readable = rig_register(target, SIZE, FI_REMOTE_READ);
    uint64_t key = fi_mr_key(writable);
    int refusal = *(const int *)me.plan->data;
    CHECK_EQ(key > UINT32_MAX, rig.info->domain_attr->mr_key_size > 4);
    fill_pattern(rig.memory, SIZE, 1);

    CHECK_EQ(write_error(other_base, key), refusal);
    CHECK_EQ(write_error(base + 1, key), refusal);
    CHECK_EQ(write_error(base, fi_mr_key(readable)), refusal);
    CHECK(all_zero(target, SIZE + 1));
    CHECK_EQ(write_error(base, key), 0);
    CHECK_PATTERN(target, SIZE, 1);
    MUST(fi_close(&writable->fid));
    CHECK_EQ(write_error(base, key), refusal);
}

Test(unit_shim, checks_keys_ranges_and_addressing)
{
    with_rig("efa-direct", CALM, check_keys, &(int){FI_EINVAL});
    with_rig("cxi", CALM, check_keys, &(int){FI_EIO});
}

static void complete_early(void)
{
    char *target = rig.memory + TARGET, *result = rig.memory + RESULT;
    uint64_t key = fi_mr_key(rig.mr);
    bool seen_early = false;
    for (uint64_t round = 0; round < 20 || !seen_early; round++) {
        fill_pattern(rig.memory, SIZE, round);
        CHECK_EQ(write_error((uintptr_t)target, key), 0);
        seen_early |= pattern_mismatch(target, SIZE, round) != SIZE;
        MUST((int)fi_read(rig.ep, result, SIZE, rig.desc, rig.self, (uintptr_t)target, key, rig.contexts));
        CHECK_EQ(rig_wait().err, 0);
        CHECK_PATTERN(result, SIZE, round);
    }
}

Test(unit_shim, completes_writes_early_but_a_read_sees_them)
{
    with_rig("verbs", CALM, complete_early, NULL);
    with_rig("unknown", CALM, complete_early, NULL);
}

static void overtake_a_write(void)
{
    char *target = rig.memory + TARGET, *result = rig.memory + RESULT;
    bool overtaken = false;
    for (uint64_t round = 0; !overtaken; round++) {
        fill_pattern(rig.memory, SIZE, round);
        CHECK_EQ(write_error(TARGET, fi_mr_key(rig.mr)), 0);
        MUST((int)fi_read(rig.ep, result, SIZE, rig.desc, rig.self, TARGET, fi_mr_key(rig.mr), rig.contexts));
        CHECK_EQ(rig_wait().err, 0);
        overtaken = pattern_mismatch(result, SIZE, round) != SIZE;
        while (pattern_mismatch(target, SIZE, round) != SIZE)
            CHECK_EQ(fi_cq_read(rig.cq, &(struct fi_cq_msg_entry){0}, 1), -FI_EAGAIN);
    }
}

Test(unit_shim, lets_a_read_overtake_a_write_where_there_is_no_order)
{
    with_rig("opx", CALM, overtake_a_write, NULL);
}

struct mischief {
    int refused_sends, refused_receives, overtaken_messages, overtaken_completions, stray_errors;
};

/* Sends a numbered burst. Receives are filled in the order of posting, so each buffer tells when its message came. */
static void exchange_burst(struct mischief *seen)
{
    for (int i = 0; i < RIG_CONTEXTS; i++) {
        while (fi_recv(rig.ep, &rig.memory[i], 1, rig.desc, FI_ADDR_UNSPEC, &rig.contexts[i]) == -FI_EAGAIN)
            seen->refused_receives++;
    }
    for (int i = 0; i < RIG_CONTEXTS; i++) {
        for (; fi_inject(rig.ep, &(char){(char)i}, 1, rig.self) == -FI_EAGAIN; step(NULL))
            seen->refused_sends++;
    }
    uint64_t arrived = 0;
    for (int count = 0; count < RIG_CONTEXTS;) {
        struct fi_cq_err_entry entry = rig_wait();
        CHECK_EQ(!!entry.err, !entry.op_context);
        if (entry.err) {
            seen->stray_errors++;
            continue;
        }
        ptrdiff_t index = (struct fi_context2 *)entry.op_context - rig.contexts;
        seen->overtaken_completions += index != count++;
        seen->overtaken_messages += rig.memory[index] != index;
        arrived |= UINT64_C(1) << rig.memory[index];
    }
    CHECK(arrived == UINT64_MAX);
}

static void make_mischief(void)
{
    struct mischief seen = {0};
    while (!seen.refused_sends || !seen.refused_receives || !seen.overtaken_messages || !seen.overtaken_completions ||
           !seen.stray_errors)
        exchange_burst(&seen);
}

Test(unit_shim, refuses_reorders_and_gives_stray_errors)
{
    with_rig("efa-direct", MISCHIEVOUS, make_mischief, NULL);
}
