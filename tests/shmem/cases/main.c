/* usage: cases [--threads] PATTERN...
 * Runs the cases whose FAMILY/NAME matches an extended pattern of fnmatch, such as "rma/sizes" or "!(fatal*)".
 * With SHOW_CASES set it names each as it begins. */
#include "cases.h"
#include <fnmatch.h>
#include <sched.h>

enum { MOST_CASES = 1024 };

static struct {
    const char *name;
    void (*body)(void);
} cases[MOST_CASES];
static size_t case_count;

int me, pes, next, previous;
shmem_ctx_t context;

void add_case(const char *name, void (*body)(void))
{
    EXPECT(case_count < MOST_CASES);
    cases[case_count].name = name;
    cases[case_count++].body = body;
}

void expect(bool holds, const char *function, const char *file, int line, const char *text)
{
    if (holds)
        return;
    fprintf(stderr, "%s:%d: in %s on PE %d of %d, this is false: %s\n", file, line, function, me, pes, text);
    _Exit(1);
}

void spin_until(const volatile long *variable, long value)
{
    while (__atomic_load_n(variable, __ATOMIC_ACQUIRE) != value)
        sched_yield();
}

void settle(void)
{
    shmem_ctx_quiet(context);
    shmem_barrier_all();
}

static bool is_chosen(const char *name, char **patterns)
{
    while (*patterns && fnmatch(*patterns, name, FNM_EXTMATCH) != 0)
        patterns++;
    return *patterns;
}

int main(int argc, char **argv)
{
    bool threads = argc > 1 && strcmp(argv[1], "--threads") == 0;
    int provided = -1, passed = 0;
    if (threads)
        EXPECT(shmem_init_thread(SHMEM_THREAD_MULTIPLE, &provided) == 0 && provided == SHMEM_THREAD_MULTIPLE);
    else
        shmem_init();
    me = shmem_my_pe();
    pes = shmem_n_pes();
    EXPECT(me >= 0 && me < pes && pes <= MOST_PES);
    next = (me + 1) % pes;
    previous = (me + pes - 1) % pes;
    EXPECT(shmem_ctx_create(0, &context) == 0);

    for (size_t i = 0; i < case_count; i++) {
        if (is_chosen(cases[i].name, argv + 1 + threads)) {
            if (me == 0 && getenv("SHOW_CASES"))
                fprintf(stderr, "%s\n", cases[i].name);
            cases[i].body();
            settle();
            passed++;
        }
    }
    EXPECT(passed > 0);
    shmem_ctx_destroy(context);
    shmem_finalize();
    if (me == 0)
        printf("%d PEs passed %d cases\n", pes, passed);
    return 0;
}
