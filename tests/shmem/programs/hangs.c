/* PE 0 hangs in one call after another, with its standard error in a shared file. PE 2 stays out of the library until
 * it has read the right words there, and then lets PE 0 go. The argument is the file's name. */
#include <fcntl.h>
#include <shmem.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static const char *path;

static void expect(const char *words)
{
    static char text[1 << 16];
    while (shmem_my_pe() == 2 && !strstr(text, words)) {
        usleep(10000);
        int file = open(path, O_RDONLY);
        ssize_t size = read(file, text, sizeof text - 1);
        text[size < 0 ? 0 : size] = '\0';
        close(file);
    }
}

static void hang_in_waits(int pe)
{
    static short flag = -3;
    static unsigned words[3] = {4000000000U, 1, 4000000000U};
    static uint64_t signal;
    if (pe == 0) {
        shmem_short_wait_until(&flag, SHMEM_CMP_GE, 5);
        shmem_uint_wait_until_all(words, 3, NULL, SHMEM_CMP_EQ, 4000000000U);
        shmem_signal_wait_until(&signal, SHMEM_CMP_NE, 0);
    } else if (pe == 2) {
        expect(" s in shmem_short_wait_until\n    the word at ");
        expect(" is -3, and must be >= 5\n");
        shmem_short_p(&flag, 5, 0);
        expect("    word 1 of the 3 at ");
        expect(" is 1, and must be == 4000000000\n");
        shmem_uint_p(&words[1], 4000000000U, 0);
        expect(" is 0, and must be != 0\n");
        shmem_uint64_atomic_set(&signal, 1, 0);
    }
}

int main(int count, char **arguments)
{
    static long sum;
    shmem_team_t evens;
    path = arguments[count - 1];
    shmem_init();
    int pe = shmem_my_pe();
    if (pe == 0)
        dup2(open(path, O_WRONLY | O_APPEND), STDERR_FILENO);
    shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 2, 2, NULL, 0, &evens);
    expect(" s in shmem_long_sum_reduce\n    allreduce on the 2 PEs from 0 with stride 2 waits for PE 2\n");
    if (evens != SHMEM_TEAM_INVALID)
        shmem_long_sum_reduce(evens, &sum, &sum, 1);
    hang_in_waits(pe);
    expect(" s in shmem_sync_all\n    barrier on SHMEM_TEAM_WORLD waits for PE ");
    expect("libbtlshmem: PE 0 has waited for ");
    shmem_sync_all();
    shmem_finalize();
    return puts("all hangs were explained") < 0;
}
