/* What a stalled PE is waiting for, in OpenSHMEM's terms. */
#include "stalls.h"
#include "teams.h"
#include "waits.h"

enum { MOST_SHOWN = 16 };

struct listing {
    FILE *stream;
    size_t count;
};

/* A team with no name goes by its first two PEs. Only a split of an irregular SHMEM_TEAM_SHARED has no one stride. */
static void print_team(FILE *stream, const btl_team *team)
{
    const char *name = team_name(team);
    int first = btl_team_member(team, 0), size = btl_team_size(team);
    if (name)
        fputs(name, stream);
    else
        fprintf(stream, "the %d PEs from %d with stride %d", size, first,
                size > 1 ? btl_team_member(team, 1) - first : 1);
}

static void print_pending(const struct btl_pending *pending, void *data)
{
    struct listing *listing = data;
    if (pending->kind != BTL_PENDING_COLLECTIVE || ++listing->count > MOST_SHOWN)
        return;
    fprintf(listing->stream, "    %s on ", pending->name);
    print_team(listing->stream, pending->team);
    if (pending->rank >= 0)
        fprintf(listing->stream, " waits for PE %d\n", btl_team_member(pending->team, pending->rank));
    else
        fputs(" is running\n", listing->stream);
}

/* The text goes out in one write, so that the PEs do not mix their lines. */
void explain_stall(btl_module *module, double seconds, void *data)
{
    char *text = NULL;
    size_t size;
    FILE *gathered = open_memstream(&text, &size), *stream = gathered ? gathered : stderr;
    struct listing listing = {.stream = stream};
    (void)data;
    fprintf(stream, "libbtlshmem: PE %d has waited for %.1f s in %s\n", runtime.info.rank, seconds, entered_call());
    bool waits_for_word = wait_explain(stream);
    btl_list_pending(module, print_pending, &listing);
    if (listing.count > MOST_SHOWN)
        fprintf(stream, "    and %zu more collectives\n", listing.count - MOST_SHOWN);
    if (!waits_for_word && !listing.count) {
        fputs("    some PE has yet to answer; a proc below is the PE of that number\n", stream);
        btl_dump(module, stream);
    }
    if (gathered && fclose(gathered) == 0)
        fputs(text, stderr);
    free(text);
}
