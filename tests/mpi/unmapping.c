/* Large messages between buffers that are unmapped, and mapped anew at the same address, between uses. */
#include "cases.h"
#include <sys/mman.h>

enum { SIZE = 1 << 20, LIVES = 8, USES = 3 };

void test_unmapping(void)
{
    char *address = NULL;
    for (int life = 0; life < LIVES; life++) {
        char *sent = mmap(address, 2 * SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        REQUIRE(sent != MAP_FAILED, "cannot map memory");
        char *received = sent + SIZE;
        /* Every use of a mapping after the first should find its registration in the cache. */
        for (int use = 0; use < USES; use++) {
            int seed = (life * USES + use) * world.ranks;
            fill(sent, SIZE, seed + world.rank);
            MPI_Sendrecv(sent, SIZE, MPI_BYTE, world.right, 0, received, SIZE, MPI_BYTE, world.left, 0, world.comm,
                         MPI_STATUS_IGNORE);
            REQUIRE(is_filled(received, SIZE, seed + world.left), "wrong bytes in use %d of mapping %d", use, life);
        }
        munmap(sent, 2 * SIZE);
        address = sent;
    }
}
