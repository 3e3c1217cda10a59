/* PMI-1's PMI_process_mapping, which says on which host each rank runs. */
#include "bootstrap/launcher.h"
#include <stdlib.h>

struct mapping {
    const char *at;
    long *hosts;
    int filled, ranks;
};

static bool take_text(struct mapping *mapping, const char *text)
{
    bool is_there = strncmp(mapping->at, text, strlen(text)) == 0;
    mapping->at += is_there ? strlen(text) : 0;
    return is_there;
}

static bool take_number(struct mapping *mapping, long least, long *number)
{
    const char *start = mapping->at;
    *number = strtol(start, (char **)&mapping->at, 10);
    return mapping->at != start && *number >= least && *number <= MOST_RANKS;
}

/* "(5,2,4)" puts 4 ranks on each of 2 hosts from host 5 on, and "5" puts one on host 5. */
static bool take_block(struct mapping *mapping)
{
    long first, hosts = 1, each = 1;
    bool is_triple = take_text(mapping, "(");
    if (!take_number(mapping, 0, &first) ||
        (is_triple && !(take_text(mapping, ",") && take_number(mapping, 1, &hosts) && take_text(mapping, ",") &&
                        take_number(mapping, 1, &each) && take_text(mapping, ")"))))
        return false;
    for (long i = 0; i < hosts * each && mapping->filled < mapping->ranks; i++)
        mapping->hosts[mapping->filled++] = first + i / each;
    return true;
}

/* Repeats the ranks from `first` on, until they stand there `times` times. */
static void repeat(struct mapping *mapping, int first, long times)
{
    for (long i = 0, more = (mapping->filled - first) * (times - 1); i < more && mapping->filled < mapping->ranks; i++)
        mapping->hosts[mapping->filled++] = mapping->hosts[first + i];
}

/* An item is a block, or "[BLOCK,...]xN" for those blocks N times over. */
static bool take_item(struct mapping *mapping)
{
    int first = mapping->filled;
    long times;
    if (!take_text(mapping, "["))
        return take_block(mapping);
    do {
        if (!take_block(mapping))
            return false;
    } while (take_text(mapping, ","));
    if (!take_text(mapping, "]x") || !take_number(mapping, 1, &times))
        return false;
    repeat(mapping, first, times);
    return true;
}

/* A mapping is "(vector,ITEM,...)", and starts over if there are more ranks. */
bool mapping_parse(const char *text, long *hosts, int ranks)
{
    struct mapping mapping = {text, hosts, 0, ranks};
    if (!take_text(&mapping, "(vector"))
        return false;
    while (take_text(&mapping, ","))
        if (!take_item(&mapping))
            return false;
    repeat(&mapping, 0, ranks);
    return mapping.filled == ranks && take_text(&mapping, ")");
}
