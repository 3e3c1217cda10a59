/* usage: exits SCENE STATUS     The ways in which a job ends. The scenes are in main. */
#include <pthread.h>
#include <shmem.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static long *object, never, sum, one = 1;
static int me;
static bool is_caller, is_slow;
static pthread_t waiter;

static void clean_up(void)
{
    shmem_barrier_all();
    shmem_free(object);
    shmem_finalize();
    if (is_caller)
        printf("the clean-up has run\n");
}

static void count_pes(void)
{
    shmem_long_sum_reduce(SHMEM_TEAM_WORLD, &sum, &one, 1);
    if (me == 0)
        printf("%ld PEs have cleaned up\n", sum);
}

static void wait_in_vain(void)
{
    shmem_long_wait_until(&never, SHMEM_CMP_NE, 0);
    printf("a wait has returned\n");
}

static void *run_waiter(void *unused)
{
    wait_in_vain();
    return unused;
}

static void join_waiter(void)
{
    pthread_join(waiter, NULL);
    /* This is longer than any launcher lets a rank live after another has failed. */
    sleep(is_slow ? 4 : 0);
    printf("the handler has run\n");
}

__attribute__((destructor)) static void destruct(void)
{
    if (is_caller)
        printf("the destructor has run\n");
}

/* PE 0 is in a barrier, PE 2 computes, PE 3 is blocked in a read that holds a stream's lock, and the rest sleep. */
static void follow(void)
{
    int ends[2];
    FILE *own = fdopen(dup(STDOUT_FILENO), "w"), *silent = pipe(ends) == 0 ? fdopen(ends[0], "r") : NULL;
    setvbuf(own, NULL, _IOFBF, BUFSIZ);
    fprintf(own, "PE %d has written\n", me);
    shmem_barrier_all();
    if (me == 0)
        shmem_barrier_all();
    for (volatile unsigned spins = 0; me == 2; spins++)
        continue;
    if (me == 3)
        fgetc(silent);
    while (me > 3)
        pause();
    printf("PE %d has gone on\n", me);
}

static void exit_globally(int status)
{
    is_caller = true;
    pthread_create(&waiter, NULL, run_waiter, NULL);
    atexit(join_waiter);
    atexit(wait_in_vain);
    shmem_barrier_all();
    usleep(50000);
    shmem_global_exit(status);
}

int main(int argc, char **argv)
{
    const char *scene = argc == 3 ? argv[1] : "";
    int status = argc == 3 ? (int)strtol(argv[2], NULL, 10) : 0;
    atexit(clean_up);
    if (strcmp(scene, "clean_up") == 0)
        atexit(count_pes);
    shmem_init_thread(SHMEM_THREAD_MULTIPLE, &(int){0});
    me = shmem_my_pe();
    object = shmem_malloc(sizeof *object);
    if (strcmp(scene, "clean_up") == 0)
        return status;
    if (strcmp(scene, "lone_failure") == 0) {
        if (me != 1)
            wait_in_vain();
        return status;
    }
    if (strcmp(scene, "all_at_once") == 0)
        shmem_global_exit(status);
    if (strcmp(scene, "stopped") == 0 && me == 2) {
        shmem_barrier_all();
        raise(SIGSTOP);
    }
    is_slow = strcmp(scene, "slow_handler") == 0;
    if (me == 1)
        exit_globally(status);
    follow();
    return 1;
}
