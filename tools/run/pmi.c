#include "run/pmi.h"
#include "run/run.h"
#include <err.h>
#include <errno.h>
#include <search.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

enum { LINE_SIZE = 2048, NOBODY = -1 };

struct client {
    int socket;
    bool in_barrier;
    size_t length;
    char line[LINE_SIZE];
};

struct pmi {
    int ranks, in_barrier;
    int ended;   /* a rank that has ended, or NOBODY */
    void *store; /* a tsearch tree of keys, each with its value after its terminating zero */
    struct client clients[];
};

/* A rank reads each answer before it asks again, so there is always room in its socket. */
static __attribute__((format(printf, 2, 3))) void answer(const struct client *client, const char *format, ...)
{
    char line[2 * LINE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    send(client->socket, line, (size_t)length, MSG_DONTWAIT | MSG_NOSIGNAL);
}

/* Returns the value of a field such as "key=", or "", in a request whose spaces have been turned into zeros. */
static const char *field(const struct client *client, const char *name)
{
    for (const char *word = client->line; word < client->line + client->length; word += strlen(word) + 1)
        if (strncmp(word, name, strlen(name)) == 0)
            return word + strlen(name);
    return "";
}

static int compare_keys(const void *one, const void *other)
{
    return strcmp(one, other);
}

/* A key may be put again, by the next program that a rank's script runs. */
static void put(struct pmi *pmi, const char *key, const char *value)
{
    char *entry = must_allocate(strlen(key) + strlen(value) + 2, 1);
    stpcpy(stpcpy(entry, key) + 1, value);
    char **place = tsearch(entry, &pmi->store, compare_keys);
    if (!place)
        err(STATUS_OWN_FAILURE, "tsearch");
    if (*place != entry) {
        free(*place);
        *place = entry;
    }
}

static void get(const struct pmi *pmi, const struct client *client, const char *key)
{
    char *const *place = tfind(key, &pmi->store, compare_keys);
    if (place)
        answer(client, "cmd=get_result rc=0 value=%s\n", *place + strlen(key) + 1);
    else
        answer(client, "cmd=get_result rc=-1 msg=no_such_key\n");
}

static void end_barrier_if_decided(struct pmi *pmi)
{
    if (pmi->in_barrier < pmi->ranks && pmi->ended == NOBODY)
        return;
    for (struct client *client = pmi->clients; pmi->in_barrier > 0; client++) {
        if (!client->in_barrier)
            continue;
        if (pmi->ended == NOBODY)
            answer(client, "cmd=barrier_out rc=0\n");
        else
            answer(client, "cmd=barrier_out rc=-1 msg=rank_%d_has_ended\n", pmi->ended);
        client->in_barrier = false;
        pmi->in_barrier--;
    }
}

static enum pmi_news obey(struct pmi *pmi, struct client *client, int *code)
{
    const char *command = field(client, "cmd=");
    if (strcmp(command, "init") == 0) {
        answer(client, "cmd=response_to_init rc=0 pmi_version=1 pmi_subversion=1\n");
    } else if (strcmp(command, "get_my_kvsname") == 0) {
        answer(client, "cmd=my_kvsname rc=0 kvsname=btl_run\n");
    } else if (strcmp(command, "put") == 0) {
        put(pmi, field(client, "key="), field(client, "value="));
        answer(client, "cmd=put_result rc=0\n");
    } else if (strcmp(command, "get") == 0) {
        get(pmi, client, field(client, "key="));
    } else if (strcmp(command, "barrier_in") == 0) {
        pmi->in_barrier += !client->in_barrier;
        client->in_barrier = true;
        end_barrier_if_decided(pmi);
    } else if (strcmp(command, "finalize") == 0) {
        answer(client, "cmd=finalize_ack rc=0\n");
    } else if (strcmp(command, "abort") == 0) {
        *code = (int)strtol(field(client, "exitcode="), NULL, 10);
        return PMI_ABORTED;
    } else {
        answer(client, "cmd=error rc=-1 msg=btl_run_does_not_know_this_command\n");
    }
    return PMI_NO_NEWS;
}

enum pmi_news pmi_serve(struct pmi *pmi, int rank, int *code)
{
    struct client *client = &pmi->clients[rank];
    enum pmi_news news = PMI_NO_NEWS;
    char bytes[LINE_SIZE];
    ssize_t count = recv(client->socket, bytes, sizeof bytes, MSG_DONTWAIT);
    if (count <= 0)
        return count < 0 && errno == EAGAIN ? PMI_NO_NEWS : PMI_HUNG_UP;
    for (ssize_t i = 0; i < count && news == PMI_NO_NEWS; i++) {
        if (client->length == LINE_SIZE)
            return PMI_HUNG_UP;
        client->line[client->length++] = (char)(bytes[i] == ' ' || bytes[i] == '\n' ? '\0' : bytes[i]);
        if (bytes[i] == '\n') {
            news = obey(pmi, client, code);
            client->length = 0;
        }
    }
    return news;
}

void pmi_rank_ended(struct pmi *pmi, int rank)
{
    if (pmi->ended == NOBODY)
        pmi->ended = rank;
    end_barrier_if_decided(pmi);
}

struct pmi *pmi_create(int ranks, const int *sockets)
{
    char mapping[32];
    struct pmi *pmi = must_allocate(1, sizeof *pmi + (size_t)ranks * sizeof *pmi->clients);
    pmi->ranks = ranks;
    pmi->ended = NOBODY;
    for (int rank = 0; rank < ranks; rank++)
        pmi->clients[rank].socket = sockets[rank];
    snprintf(mapping, sizeof mapping, "(vector,(0,1,%d))", ranks);
    put(pmi, "PMI_process_mapping", mapping);
    return pmi;
}

void pmi_destroy(struct pmi *pmi)
{
    tdestroy(pmi->store, free);
    free(pmi);
}
