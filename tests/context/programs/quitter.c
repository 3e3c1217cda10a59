/* Returns from main with two modules open, whose background threads are busy with each other's puts. */
#include <btl/btl.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>

enum { SIZE = 1 << 20, PUTS = 200, PUTS_BEFORE_EXIT = 3 };

/* The shim counts objects that are left open against a program that exits with 0. */
enum { UNTIDY = 3 };

static void must(int status)
{
    if (status < 0) {
        puts(btl_last_error());
        exit(1);
    }
}

int main(void)
{
    static char source[SIZE];
    static struct {
        _Atomic uint64_t count;
        char bytes[SIZE];
    } target;
    static const uint64_t one = 1;
    char key[BTL_MAX_KEY_SIZE];
    btl_module *sender, *receiver;
    struct btl_address address;
    btl_endpoint *peer;
    btl_region *region;
    must(btl_open(NULL, &sender));
    must(btl_open(NULL, &receiver));
    must(btl_register(receiver, &target, sizeof target, BTL_WRITE | BTL_ATOMIC, &region));
    must(btl_region_key(region, key));
    must(btl_get_address(receiver, &address));
    must(btl_add_procs(sender, 1, &address, &peer, NULL));
    btl_context *context = btl_context_current(sender);
    for (int i = 0; i < PUTS; i++) {
        must(btl_put(context, peer, source, SIZE, (uintptr_t)target.bytes, key, BTL_QUEUE, NULL));
        must(
            btl_atomic(context, peer, BTL_ADD, BTL_UINT64, &one, NULL, (uintptr_t)&target.count, key, BTL_QUEUE, NULL));
    }
    while (target.count < PUTS_BEFORE_EXIT)
        sched_yield();
    puts("served");
    return UNTIDY;
}
