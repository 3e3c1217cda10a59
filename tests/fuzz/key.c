/* An input is a key and a call that uses it. The peer is this module itself, on the local link, so that what a key
 * lets through really happens. An accepted call must lie within its key, and no key may lead outside the heap. */
#include "support.h"
#include <stdlib.h>

enum { SIZE = 256 };
enum call { PUT, GET, PUT_STRIDED, ATOMIC, POINTER, CALLS };

struct input {
    struct key key;
    uint64_t offset; /* from the key's base */
    uint64_t stride;
    uint8_t size, call, type, keeps_seal;
};

static struct key genuine;

static int call(const struct input *input, const struct key *key, size_t *reach)
{
    static uint64_t local[SIZE];
    btl_context *context = btl_context_current(target);
    btl_endpoint *self = btl_self(target);
    uint64_t address = key->base + input->offset;
    *reach = input->size;
    switch (input->call % CALLS) {
    case PUT:
        return btl_put(context, self, local, input->size, address, key, 0, NULL);
    case GET:
        return btl_get(context, self, local, input->size, address, key, 0, NULL);
    case PUT_STRIDED:
        *reach += input->stride;
        return btl_put_strided(context, self, local, &(struct btl_stride){input->size, 2, 1, input->stride}, address,
                               key, 0, NULL);
    case ATOMIC:
        *reach = sizeof(uint32_t);
        return btl_atomic(context, self, BTL_ADD, input->type, local, local + 1, address, key, 0, NULL);
    default:
        *reach = 0;
        return btl_direct_pointer(context, self, address, key) ? 0 : -EINVAL;
    }
}

static int try_input(struct input input)
{
    size_t reach;
    /* These fields differ from run to run, so the input is XORed with their true values: a seed's 0 gives a valid
     * key. */
    input.key.grant.id ^= genuine.grant.id;
    input.key.base ^= genuine.base;
    if (!input.keeps_seal)
        input.key.seal = key_seal(&input.key, btl_self(target)->owner);
    struct key *key = copy_of(&input.key, sizeof *key);
    int status = call(&input, key, &reach);
    free(key);
    if (status == 0 && input.size)
        EXPECT(within(input.offset, reach, 0, input.key.size));
    int flushed = btl_flush(btl_context_current(target), NULL);
    EXPECT(btl_endpoint_status(btl_self(target)) == 0);
    return status < 0 ? status : flushed;
}

int LLVMFuzzerInitialize(int *count, char ***arguments)
{
    (void)count, (void)arguments;
    btl_region *region;
    void *memory;
    open_module(true);
    EXPECT(btl_allocate(target, SIZE, BTL_READ | BTL_WRITE | BTL_ATOMIC, &memory, &region) == 0);
    EXPECT(btl_region_key(region, &genuine) == sizeof genuine);
    for (enum call kind = 0; kind < CALLS; kind++) {
        struct input input = {.key = genuine, .offset = 8, .stride = 16, .size = 8, .call = kind, .type = BTL_UINT64};
        input.key.grant.id = input.key.base = 0;
        EXPECT(try_input(input) == 0);
        seed(&input, sizeof input);
    }
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct input input = {0};
    memcpy(&input, data, min_u64(size, sizeof input));
    try_input(input);
    return 0;
}
