/* Runs the cases that the arguments name, in order. The ranks exchange no message before the first case, so that it can
 * test first contact. */
#include "cases.h"
#include <locale.h>
#include <stdio.h>
#include <string.h>

#define ROW(name) {#name, test_##name},

static const struct {
    const char *name;
    void (*run)(void);
} cases[] = {CASES(ROW)};

static void run(const char *name)
{
    int i = 0;
    while (i < LENGTH(cases) && strcmp(cases[i].name, name) != 0)
        i++;
    REQUIRE(i < LENGTH(cases), "no case is called %s", name);
    cases[i].run();
    *setting = '\0';
    MPI_Barrier(world.comm);
    if (world.rank == 0)
        fprintf(stderr, "finished %s\n", name);
}

int main(int argc, char **argv)
{
    /* Ask for MPI_THREAD_MULTIPLE only when a case needs it, because the plugin takes other paths without threads. */
    int wanted = MPI_THREAD_SINGLE, provided;
    for (int i = 1; i < argc; i++)
        if (strstr(argv[i], "threads"))
            wanted = MPI_THREAD_MULTIPLE;
    MPI_Comm parents;
    setlocale(LC_ALL, ""); /* as interpreters do, before MPI starts */
    note_signal_handlers();
    MPI_Init_thread(&argc, &argv, wanted, &provided);
    world = ring_of(MPI_COMM_WORLD);
    self = ring_of(MPI_COMM_SELF);
    REQUIRE(provided >= wanted, "MPI gave thread level %d, not %d", provided, wanted);
    MPI_Comm_get_parent(&parents);
    REQUIRE(argc > 1 && (world.ranks % 2 == 0 || parents != MPI_COMM_NULL || strstr(argv[1], "coll_") ||
                         strstr(argv[1], "win_")),
            "give the names of cases, and an even number of ranks");
    for (int i = 1; i < argc; i++)
        run(argv[i]);
    return MPI_Finalize();
}
