/* Reaches each kind of variable and constant on the next PE. It is linked in many ways. */
#include <shmem.h>
#include <stdio.h>
#include <stdlib.h>

/* The medium code model puts objects above 64 KiB in sections of their own. */
enum { LARGE = 20000, LAST = LARGE - 1 };

long zeroed, initialised = 1, large_zeroed[LARGE], large_initialised[LARGE] = {1};
__attribute__((section("own_section"))) long in_own_section = 1;
const long constants[4] = {10, 11, 12, 13}, large_constants[LARGE] = {[LAST] = 14};
long *const relocated[2] = {&zeroed, &initialised};
static long *own_pointer;

/* This makes a segment both writable and executable, as -N does, with which few linkers make a dynamic program. */
#ifdef MIXES_CODE
__asm__(".pushsection mixed, \"awx\"\n.long 0\n.popsection");
#endif

#define EXPECT(condition) ((condition) ? (void)0 : (fprintf(stderr, "this is false: %s\n", #condition), exit(1)))

static void write_variables(int me, int next, int previous)
{
    long *const words[] = {&zeroed, &initialised, &large_zeroed[LAST], &large_initialised[LAST], &in_own_section};
    for (int i = 0; i < 5; i++) {
        shmem_long_p(words[i], 100L * me + i, next);
        shmem_fence();
        shmem_long_atomic_add(words[i], 1000, next);
    }
    shmem_barrier_all();
    for (int i = 0; i < 5; i++)
        EXPECT(*words[i] == 1000 + 100L * previous + i);
}

static void read_constants(int next)
{
    long pair[2], *theirs, *expected;
    EXPECT(shmem_addr_accessible(constants, next) && shmem_addr_accessible(relocated, next));
    EXPECT(shmem_long_g(&large_constants[LAST], next) == 14 && shmem_long_atomic_fetch(&constants[2], next) == 12);
    shmem_long_iget(pair, &constants[1], 1, 2, 2, next);
    EXPECT(pair[0] == 11 && pair[1] == 13);
    /* A constant pointer has its own value on each PE, since they are loaded at different addresses. */
    shmem_getmem(&theirs, &relocated[1], sizeof theirs, next);
    shmem_getmem(&expected, &own_pointer, sizeof expected, next);
    EXPECT(theirs == expected);
    long *const *direct = shmem_ptr(&relocated[1], next);
    EXPECT(!direct || *direct == expected);
}

int main(void)
{
    own_pointer = &initialised;
    shmem_init();
    int me = shmem_my_pe(), pes = shmem_n_pes(), next = (me + 1) % pes;
    write_variables(me, next, (me + pes - 1) % pes);
    read_constants(next);
    if (me == 0)
        printf("all is symmetric, %s\n", shmem_ptr(&in_own_section, next) ? "and mapped" : "through the library");
    shmem_finalize();
    return 0;
}
