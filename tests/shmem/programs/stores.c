/* usage: stores before|after     A thread, started before or after shmem_init, counts in globals until after
 * shmem_finalize. No count may be lost, and a child that is forked then must have its own. */
#include <pthread.h>
#include <shmem.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* A count on each of many pages makes any copy of them take long enough to miss some. */
enum { PAGES = 8192 };

static volatile long counts[PAGES][512];
static atomic_bool stops;

static void *count(void *rounds)
{
    for (; !stops; ++*(long *)rounds)
        for (int page = 0; page < PAGES; page++)
            counts[page][0]++;
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t thread;
    long rounds = 0, lost = 0;
    int is_early = argc > 1 && strcmp(argv[1], "before") == 0, ending = -1;
    if (is_early)
        pthread_create(&thread, NULL, count, &rounds);
    shmem_init_thread(SHMEM_THREAD_FUNNELED, &(int){0});
    if (!is_early)
        pthread_create(&thread, NULL, count, &rounds);
    usleep(100000);
    shmem_finalize();
    stops = 1;
    pthread_join(thread, NULL);
    pid_t child = fork();
    if (child == 0) {
        int is_copy = counts[1][0] == rounds;
        counts[1][0] = -1;
        _exit(!is_copy);
    }
    waitpid(child, &ending, 0);
    for (int page = 0; page < PAGES; page++)
        lost += rounds - counts[page][0];
    printf("%ld stores were lost\n", lost);
    return lost != 0 || ending != 0;
}
