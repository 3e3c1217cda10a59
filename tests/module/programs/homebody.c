/* Opens a module for one host and then its fabric, and says what each step has done to the process. */
#include <btl/btl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static void must(int status)
{
    if (status < 0) {
        puts(btl_last_error());
        exit(1);
    }
}

static bool has_libfabric(void)
{
    char line[4096];
    bool found = false;
    FILE *maps = fopen("/proc/self/maps", "r");
    while (maps && fgets(line, sizeof line, maps))
        found |= strstr(line, "/libfabric.so") != NULL;
    if (maps)
        fclose(maps);
    return found;
}

static int count_sockets(void)
{
    int count = 0;
    struct stat facts;
    for (int descriptor = 0; descriptor < 1024; descriptor++)
        count += fstat(descriptor, &facts) == 0 && S_ISSOCK(facts.st_mode);
    return count;
}

static struct sigaction first_actions[NSIG];
static int inherited_sockets;

static void describe(const char *step)
{
    int changed = 0;
    struct sigaction action;
    for (int number = 1; number < NSIG; number++)
        changed += sigaction(number, NULL, &action) == 0 && action.sa_handler != first_actions[number].sa_handler;
    printf("%s: %s, %s, %d handlers changed\n", step, has_libfabric() ? "libfabric" : "no libfabric",
           count_sockets() > inherited_sockets ? "sockets" : "no sockets", changed);
}

static void on_signal(int number)
{
    (void)number;
}

int main(void)
{
    struct btl_options options = {.size = sizeof options, .flags = BTL_OPEN_ONE_HOST};
    struct btl_address address;
    btl_module *module, *neighbour;
    btl_endpoint *peer;
    uint64_t word = 0;
    signal(SIGINT, on_signal);
    for (int number = 1; number < NSIG; number++)
        sigaction(number, NULL, &first_actions[number]);
    inherited_sockets = count_sockets();

    must(btl_open(&options, &module));
    must(btl_open(&options, &neighbour));
    must(btl_get_address(neighbour, &address));
    must(btl_add_procs(module, 1, &address, &peer, NULL));
    must(btl_tag_send(btl_tag_context(module), peer, 1, &word, sizeof word, 0, NULL));
    must(btl_tag_receive(btl_tag_context(neighbour), NULL, 1, UINT64_MAX, &word, sizeof word, NULL, 0, NULL));
    describe("at home");
    must(btl_open_fabric(module));
    describe("abroad");
    must(btl_close(module));
    must(btl_close(neighbour));
    return 0;
}
