/* Numbers, sizes, bytes and arithmetic that both ends can work out. Nothing here calls the library. */
#include "check.h"
#include <string.h>

enum { SMALL = 256, USUAL = 128 << 10, MAX_THRESHOLD_BITS = 24 };

uint64_t mix(uint64_t a, uint64_t b)
{
    uint64_t bits = (a ^ a >> 31) * 0x9e3779b97f4a7c15U + b + 1;
    bits = (bits ^ bits >> 32) * 0xd6e8feb86659fd93U;
    return bits ^ bits >> 32;
}

uint64_t draw(uint64_t *random)
{
    return *random = mix(*random, 0);
}

size_t draw_below(uint64_t *random, size_t limit)
{
    return limit ? draw(random) % limit : 0;
}

/* Draws a size. The limits of providers and of the library lie at powers of two, less a header, or at max_eager, so
 * most sizes fall near those. The rest are small, or anywhere between. Large sizes are rare, so that they do not take
 * all the time. */
size_t draw_size(uint64_t *random, size_t most)
{
    if (most > USUAL && draw_below(random, 16) != 0)
        most = USUAL;
    size_t bits = 0;
    while (bits < MAX_THRESHOLD_BITS && (size_t)2 << bits <= most)
        bits++;
    size_t power = (size_t)1 << draw_below(random, bits + 1), size;
    switch (draw_below(random, 6)) {
    case 0:
        size = draw_below(random, SMALL + 1);
        break;
    case 1:
        size = run.attributes.max_eager - 1 + draw_below(random, 3);
        break;
    case 2:
        size = power - draw_below(random, power < SMALL ? power + 1 : SMALL);
        break;
    case 3:
        size = power + draw_below(random, power);
        break;
    default:
        size = power - 1 + draw_below(random, 3);
    }
    return size < most ? size : most;
}

/* The numbers below `count`, in a random order. */
void shuffle(uint64_t *random, int *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        size_t place = draw_below(random, i + 1);
        if (place != i)
            numbers[i] = numbers[place];
        numbers[place] = (int)i;
    }
}

static size_t word_at(size_t at, size_t size)
{
    return size - at < sizeof(uint64_t) ? size - at : sizeof(uint64_t);
}

void fill(void *data, size_t size, uint64_t seed)
{
    for (size_t at = 0; at < size; at += sizeof(uint64_t))
        memcpy((char *)data + at, &(uint64_t){mix(seed, at)}, word_at(at, size));
}

/* The offset of the first byte that is not as fill left it, or `size`. */
size_t first_wrong(const void *data, size_t size, uint64_t seed)
{
    const unsigned char *bytes = data;
    for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
        uint64_t word = mix(seed, at);
        for (size_t i = 0; i < word_at(at, size); i++)
            if (bytes[at + i] != ((unsigned char *)&word)[i])
                return at + i;
    }
    return size;
}

uint64_t digest(const void *data, size_t size)
{
    uint64_t sum = size;
    for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
        uint64_t word = 0;
        memcpy(&word, (const char *)data + at, word_at(at, size));
        sum = mix(sum, word);
    }
    return sum;
}

/* X(constant, C type, name) */
#define TYPES(X)                      \
    X(BTL_INT8, int8_t, "int8")       \
    X(BTL_UINT8, uint8_t, "uint8")    \
    X(BTL_INT16, int16_t, "int16")    \
    X(BTL_UINT16, uint16_t, "uint16") \
    X(BTL_INT32, int32_t, "int32")    \
    X(BTL_UINT32, uint32_t, "uint32") \
    X(BTL_INT64, int64_t, "int64")    \
    X(BTL_UINT64, uint64_t, "uint64") \
    X(BTL_FLOAT, float, "float")      \
    X(BTL_DOUBLE, double, "double")

size_t type_size(enum btl_type type)
{
#define X(constant, c_type, name) [constant] = sizeof(c_type),
    return (const size_t[]){TYPES(X)}[type];
#undef X
}

const char *type_name(enum btl_type type)
{
#define X(constant, c_type, name) [constant] = (name),
    return (const char *[]){TYPES(X)}[type];
#undef X
}

const char *op_name(enum btl_op op)
{
    return (const char *[]){"add", "and", "or", "xor", "min", "max", "swap", "product"}[op];
}

bool is_real(enum btl_type type)
{
    return type == BTL_FLOAT || type == BTL_DOUBLE;
}

/* Draws one of the operations that the type supports, or `extra`. */
enum btl_op draw_op(uint64_t *random, enum btl_type type, enum btl_op extra)
{
    const enum btl_op ops[] = {extra, BTL_ADD, BTL_MIN, BTL_MAX, BTL_AND, BTL_OR, BTL_XOR};
    return ops[draw_below(random, is_real(type) ? 4 : COUNT_OF(ops))];
}

/* Floats hold only small whole numbers here, so one integer arithmetic models every type, in any order. */
void store_number(void *element, enum btl_type type, int64_t number)
{
#define X(constant, c_type, name) \
    if (type == (constant))       \
        memcpy(element, &(c_type){(c_type)number}, sizeof(c_type));
    TYPES(X)
#undef X
}

int64_t load_number(const void *element, enum btl_type type)
{
    int64_t number = 0;
#define X(constant, c_type, name) \
    if (type == (constant))       \
        number = (int64_t) * (c_type *)memcpy(&(c_type){0}, element, sizeof(c_type));
    TYPES(X) // NOLINT(bugprone-signed-char-misuse, bugprone-macro-parentheses)
#undef X
    return number;
}

void fill_elements(void *data, size_t count, enum btl_type type, enum btl_op op, uint64_t seed)
{
    for (size_t i = 0; i < count; i++) {
        uint64_t bits = mix(seed, i);
        int64_t number = (int64_t)bits;
        if (op == BTL_PRODUCT)
            number = is_real(type) ? (int64_t)(bits & 2) - 1 : (int64_t)(bits | 1);
        else if (is_real(type))
            number = (int64_t)(bits % 201) - 100;
        store_number((char *)data + i * type_size(type), type, number);
    }
}

static uint64_t apply(enum btl_type type, enum btl_op op, uint64_t a, uint64_t b)
{
    bool below = type == BTL_UINT64 ? a < b : (int64_t)a < (int64_t)b;
    const uint64_t results[] = {
        [BTL_ADD] = a + b,         [BTL_AND] = a & b,         [BTL_OR] = a | b, [BTL_XOR] = a ^ b,
        [BTL_MIN] = below ? a : b, [BTL_MAX] = below ? b : a, [BTL_SWAP] = b,   [BTL_PRODUCT] = a * b};
    return results[op];
}

void combine(void *into, const void *operand, size_t count, enum btl_type type, enum btl_op op)
{
    size_t size = type_size(type);
    for (size_t at = 0; at < count * size; at += size) {
        uint64_t a = (uint64_t)load_number((char *)into + at, type);
        uint64_t b = (uint64_t)load_number((const char *)operand + at, type);
        store_number((char *)into + at, type, (int64_t)apply(type, op, a, b));
    }
}
