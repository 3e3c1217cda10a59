#include "base/random.h"
#include <sodium.h>

void random_fill(void *bytes, size_t size)
{
    (void)!sodium_init();
    randombytes_buf(bytes, size);
}

uint64_t random_draw(void)
{
    uint64_t value;
    random_fill(&value, sizeof value);
    return value;
}

void random_init(struct random_source *source)
{
    *source = (struct random_source){0};
    random_fill(source->key, sizeof source->key);
}

uint64_t random_next(struct random_source *source)
{
    uint64_t value;
    _Static_assert(sizeof value == crypto_shorthash_BYTES, "the hash is the number");
    source->count++;
    crypto_shorthash((void *)&value, (const void *)&source->count, sizeof source->count, source->key);
    return value;
}

uint64_t random_digest(uint64_t number)
{
    return random_next(&(struct random_source){.count = number});
}
