/* The symmetric heap, static data, and fork. */
#include "cases.h"
#include <sys/wait.h>
#include <unistd.h>

/* Both ends of a block must be reachable, at the same place on each PE. */
static void check_symmetric(char *block, size_t size)
{
    EXPECT(block && (uintptr_t)block % _Alignof(max_align_t) == 0);
    shmem_char_p(block, (char)(me + 1), next);
    shmem_char_p(block + size - 1, (char)(me + 1), next);
    shmem_barrier_all();
    EXPECT(block[0] == previous + 1 && block[size - 1] == previous + 1);
    shmem_barrier_all();
}

CASE(heap, gives_null_for_nothing_and_for_too_much)
{
    EXPECT(!shmem_malloc(0) && !shmem_calloc(0, 8) && !shmem_calloc(8, 0) && !shmem_align(64, 0));
    EXPECT(!shmem_malloc_with_hints(0, 0) && !shmem_realloc(NULL, 0));
    EXPECT(!shmem_malloc(SIZE_MAX) && !shmem_malloc(SIZE_MAX / 2) && !shmem_align(4096, SIZE_MAX - 100));
    EXPECT(!shmem_calloc(SIZE_MAX / 2 + 2, 2));
    shmem_free(NULL);
}

CASE(heap, aligns)
{
    for (size_t alignment = sizeof(void *); alignment <= 2 << 20; alignment *= 8) {
        char *small = shmem_malloc(1), *block = shmem_align(alignment, 100);
        EXPECT((uintptr_t)block % alignment == 0);
        check_symmetric(small, 1);
        shmem_char_p(block, 1, next);
        shmem_barrier_all();
        EXPECT(block[0] == 1);
        shmem_free(block);
        shmem_free(small);
    }
}

CASE(heap, takes_hints)
{
    static const long hints[] = {0, SHMEM_MALLOC_ATOMICS_REMOTE, SHMEM_MALLOC_SIGNAL_REMOTE};
    for (size_t i = 0; i < COUNT_OF(hints); i++) {
        char *block = shmem_malloc_with_hints(64, hints[i]);
        check_symmetric(block, 64);
        shmem_free(block);
    }
}

CASE(heap, clears_what_was_used_before)
{
    enum { SIZE = 100000 };
    char *block = shmem_malloc(SIZE);
    memset(block, 1, SIZE);
    shmem_free(block);
    block = shmem_calloc(SIZE / 4, 4);
    EXPECT(shmem_char_g(&block[SIZE - 1], next) == 0 && !memchr(block, 1, SIZE));
    shmem_free(block);
}

CASE(heap, reallocates_with_the_contents_and_with_puts_in_flight)
{
    long *block = shmem_realloc(NULL, 2 * sizeof *block), *obstacle = shmem_malloc(8);
    block[0] = me;
    shmem_long_p(&block[1], me, next);
    block = shmem_realloc(block, 1 << 20);
    EXPECT(block && block[0] == me && block[1] == previous && shmem_long_g(block, next) == next);
    EXPECT(!shmem_realloc(block, SIZE_MAX / 2) && block[1] == previous);
    block = shmem_realloc(block, sizeof *block);
    EXPECT(block && block[0] == me && shmem_long_g(block, next) == next);
    EXPECT(!shmem_realloc(block, 0));
    shmem_free(obstacle);
}

/* Every PE draws the same numbers. Each block is filled with the number of its slot, so an overlap shows. */
CASE(heap, stays_whole_through_random_calls)
{
    enum { SLOTS = 12, STEPS = 150 };
    char *blocks[SLOTS] = {0};
    size_t sizes[SLOTS] = {0};
    unsigned seed = 19;
    for (int step = 0; step < STEPS + SLOTS; step++) {
        int slot = step < STEPS ? rand_r(&seed) % SLOTS : step - STEPS, way = step < STEPS ? rand_r(&seed) % 3 : 0;
        size_t size = 1 + (size_t)rand_r(&seed) % (1U << (rand_r(&seed) % 17)), kept = 0;
        if (sizes[slot])
            EXPECT(shmem_char_g(blocks[slot] + sizes[slot] - 1, next) == slot);
        if (way == 2) {
            kept = size < sizes[slot] ? size : sizes[slot];
            blocks[slot] = shmem_realloc(blocks[slot], size);
        } else {
            shmem_free(blocks[slot]);
            blocks[slot] = way ? shmem_align(16U << step % 8, size) : NULL;
        }
        sizes[slot] = way ? size : 0;
        if (way)
            memset(blocks[slot] + kept, slot, size - kept);
        for (int other = 0; other < SLOTS; other++)
            EXPECT(!sizes[other] || (blocks[other][0] == other && blocks[other][sizes[other] - 1] == other));
        shmem_sync_all();
    }
}

CASE(heap, is_used_again_after_a_free)
{
    for (int i = 0; i < 40; i++) {
        char *block = shmem_malloc(((size_t)32 << 20) + (size_t)i * 4096);
        EXPECT(block);
        shmem_free(block);
    }
}

/* The test that sets SHMEM_SYMMETRIC_SIZE gives the same number in bytes. */
CASE(heap, is_as_large_as_asked_for)
{
    const char *text = getenv("HEAP_BYTES");
    size_t size = text ? strtoul(text, NULL, 10) : 1 << 20;
    char *block = shmem_malloc(size);
    check_symmetric(block, size);
    shmem_free(block);
}

long global_zeroed, global_initialised = 42;

CASE(statics, of_each_kind_are_symmetric)
{
    static long initialised[1000] = {[999] = 44};
    EXPECT(shmem_long_g(&global_initialised, next) == 42 && shmem_long_g(&initialised[999], next) == 44);
    shmem_long_p(&global_zeroed, me + 1, next);
    shmem_barrier_all();
    EXPECT(global_zeroed == previous + 1);
}

CASE(statics, and_the_heap_alone_are_accessible)
{
    long on_stack = 0, *private = malloc(sizeof *private), *heap = shmem_malloc(sizeof *heap);
    for (int pe = 0; pe < pes; pe++) {
        EXPECT(shmem_pe_accessible(pe) == 1);
        EXPECT(shmem_addr_accessible(&global_zeroed, pe) == 1 && shmem_addr_accessible(heap, pe) == 1);
        EXPECT(!shmem_addr_accessible(&on_stack, pe) && !shmem_addr_accessible(private, pe));
    }
    EXPECT(!shmem_pe_accessible(pes) && !shmem_pe_accessible(-1) && !shmem_addr_accessible(heap, pes));
    EXPECT(shmem_ptr(heap, me) == heap && shmem_ptr(&global_zeroed, me) == &global_zeroed);
    free(private);
    shmem_free(heap);
}

/* A forked child has lost the threads that point to some of its parent's memory, so it has leaks by nature. */
static bool is_child;

int __lsan_is_turned_off(void) // NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
{
    return is_child;
}

/* The child looks only after the parent has changed the word, and it leaves through exit and its handlers. */
CASE(statics, are_copied_by_fork)
{
    static volatile long word;
    static long from_neighbour;
    int gate[2], ending;
    word = 1;
    EXPECT(pipe(gate) == 0 && fflush(NULL) == 0);
    pid_t child = fork();
    if (child == 0) {
        EXPECT(read(gate[0], &(char){0}, 1) == 1 && word == 1);
        word = 3;
        is_child = true;
        exit(0);
    }
    word = 2;
    EXPECT(child > 0 && write(gate[1], "", 1) == 1 && waitpid(child, &ending, 0) == child && ending == 0);
    EXPECT(word == 2 && system("exit 0") == 0);
    close(gate[0]);
    close(gate[1]);
    shmem_barrier_all();
    shmem_long_p(&from_neighbour, me + 1, next);
    shmem_barrier_all();
    EXPECT(from_neighbour == previous + 1);
}

CASE(statics, lose_no_atomic_during_a_fork)
{
    enum { ADDS = 100 };
    static long counter, done;
    if (me > 0) {
        for (int i = 0; i < ADDS; i++)
            shmem_long_atomic_fetch_inc(&counter, 0);
        shmem_long_atomic_inc(&done, 0);
        return;
    }
    do {
        pid_t child = fork();
        if (child == 0)
            _exit(0);
        EXPECT(child > 0 && waitpid(child, NULL, 0) == child);
    } while (!shmem_long_test(&done, SHMEM_CMP_EQ, pes - 1));
    EXPECT(counter == ADDS * (pes - 1));
}
