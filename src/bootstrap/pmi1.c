/* PMI-1, the line protocol on PMI_FD that Hydra and Slurm's pmi2 speak. */
#include "base/clock.h"
#include "base/error.h"
#include "bootstrap/launcher.h"
#include "bootstrap/mpi.h"
#include "bootstrap/stream.h"
#include <pthread.h>
#include <sodium/utils.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* Hydra silently cuts a value at a space or at 1,023 characters, so an address is sent as hexadecimal, in parts. */
enum { LINE_SIZE = 2048, PART_BYTES = 256 };

/* The process has one connection, which cannot be opened again once it has been finalised. */
static struct {
    pthread_mutex_t mutex;
    int socket;
    ino_t inode;                     /* of the socket */
    _Atomic pid_t finalises_at_exit; /* the process that has put off its `finalize`, or 0 */
    unsigned users, exchanges;
    bool ended;
    char store[256];
} pmi = {.mutex = PTHREAD_MUTEX_INITIALIZER};

/* Fields are found by name, because Hydra and Slurm put them in different orders. */
static bool find_field(const char *line, const char *name, char *value, size_t room)
{
    size_t length = strlen(name);
    for (; *line; line += strcspn(line, " "), line += strspn(line, " ")) {
        if (strncmp(line, name, length) == 0 && line[length] == '=') {
            line += length + 1;
            return (size_t)snprintf(value, room, "%.*s", (int)strcspn(line, " "), line) < room;
        }
    }
    return false;
}

static int read_line(char line[LINE_SIZE], uint64_t deadline)
{
    for (size_t length = 0; length < LINE_SIZE; length++) {
        int status = stream_read(pmi.socket, &line[length], 1, deadline);
        if (status < 0 || line[length] == '\n') {
            line[length] = '\0';
            return status;
        }
    }
    return -EPROTO;
}

/* Sends one request and reads its answer. Returns -ENOENT if the launcher answers with an error code. */
static PRINTF(3) int converse(char answer[LINE_SIZE], uint64_t deadline, const char *format, ...)
{
    char request[LINE_SIZE], code[16];
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(request, sizeof request, format, arguments);
    va_end(arguments);
    int status = stream_write(pmi.socket, request, (size_t)length, deadline);
    if (status < 0 || (status = read_line(answer, deadline)) < 0) {
        pmi.ended = true;
        return fail(status == -ETIMEDOUT ? status : -EIO, "the launcher did not answer on PMI_FD: %s",
                    strerror(-status));
    }
    if (find_field(answer, "rc", code, sizeof code) && strcmp(code, "0") != 0)
        return fail(-ENOENT, "the launcher answered \"%.200s\"", answer);
    return 0;
}

static uint64_t answer_deadline(const struct launcher *launcher)
{
    return clock_now() + launcher->params->job_timeout;
}

static int get(const struct launcher *launcher, const char *key, char value[LINE_SIZE])
{
    char answer[LINE_SIZE];
    int status = converse(answer, answer_deadline(launcher), "cmd=get kvsname=%s key=%s\n", pmi.store, key);
    if (status == 0 && !find_field(answer, "value", value, LINE_SIZE))
        status = fail(-ENOENT, "the launcher has no value for %s", key);
    return status;
}

/* Publishes an address in parts, of which only the last is not full. A dot ends each, so that no value is empty. */
static int publish(const struct launcher *launcher, const uint8_t *bytes, size_t size)
{
    char answer[LINE_SIZE], text[2 * PART_BYTES + 1];
    int status = 0;
    for (size_t start = 0; start <= size && status == 0; start += PART_BYTES) {
        sodium_bin2hex(text, sizeof text, bytes + start, min_u64(size - start, PART_BYTES));
        status = converse(answer, answer_deadline(launcher), "cmd=put kvsname=%s key=btl-%u-%d-%zu value=%s.\n",
                          pmi.store, launcher->exchange, launcher->rank, start / PART_BYTES, text);
    }
    return status;
}

static int fetch(const struct launcher *launcher, int rank, char *address)
{
    char key[64], text[LINE_SIZE];
    size_t size = 0;
    for (size_t length = PART_BYTES; length == PART_BYTES && size < LARGEST_ADDRESS; size += length) {
        snprintf(key, sizeof key, "btl-%u-%d-%zu", launcher->exchange, rank, size / PART_BYTES);
        if (get(launcher, key, text) < 0)
            return fail(-EIO, "rank %d has published no address: %s", rank, error_cause());
        sodium_hex2bin((uint8_t *)address + size, PART_BYTES, text, strcspn(text, "."), NULL, &length, NULL);
    }
    return (int)size;
}

static int look_up(struct launcher *launcher, int rank, char *address)
{
    pthread_mutex_lock(&pmi.mutex);
    int result = fetch(launcher, rank, address);
    pthread_mutex_unlock(&pmi.mutex);
    return result;
}

static int exchange(struct launcher *launcher, const struct address *address, uint64_t deadline)
{
    char answer[LINE_SIZE];
    if (!address)
        return 0;
    pthread_mutex_lock(&pmi.mutex);
    launcher->exchange = pmi.exchanges++;
    int status = publish(launcher, (const uint8_t *)address, address->size);
    if (status == 0)
        status = converse(answer, deadline, "cmd=barrier_in\n");
    pthread_mutex_unlock(&pmi.mutex);
    if (status == -ETIMEDOUT)
        return fail(status, "some of the %d ranks did not join within job_timeout, and PMI-1 does not tell which",
                    launcher->ranks);
    return status == -ENOENT ? -EIO : status;
}

static bool find_neighbours(struct launcher *launcher, bool *is_local)
{
    char text[LINE_SIZE];
    long *hosts = calloc((size_t)launcher->ranks, sizeof *hosts);
    pthread_mutex_lock(&pmi.mutex);
    bool known =
        hosts && get(launcher, "PMI_process_mapping", text) == 0 && mapping_parse(text, hosts, launcher->ranks);
    pthread_mutex_unlock(&pmi.mutex);
    for (int rank = 0; rank < launcher->ranks && known; rank++)
        is_local[rank] = hosts[rank] == hosts[launcher->rank];
    free(hosts);
    return known;
}

static ino_t inode_of_socket(void)
{
    struct stat file;
    return fstat(pmi.socket, &file) == 0 ? file.st_ino : 0;
}

/* The mutex is held. MPI closes the socket when it finalises, and the descriptor may then be another file's. */
static void finalise(uint64_t deadline)
{
    char answer[LINE_SIZE];
    if (!pmi.ended && inode_of_socket() == pmi.inode)
        converse(answer, deadline, "cmd=finalize\n");
    pmi.ended = true;
}

/* In a static link, the priority puts this after the destructors that may leave a job. */
__attribute__((destructor(101))) static void finalise_at_exit(void)
{
    if (pmi.finalises_at_exit != getpid())
        return;
    pthread_mutex_lock(&pmi.mutex);
    finalise(clock_now() + SECOND);
    pthread_mutex_unlock(&pmi.mutex);
}

static void close_pmi(struct launcher *launcher)
{
    pthread_mutex_lock(&pmi.mutex);
    /* A rank that failed to join does not finalise, so that the launcher ends the others. */
    if (--pmi.users == 0 && launcher->joined) {
        /* MPI shares the connection, now or later, and the launcher closes it at the first `finalize`. */
        if (mpi_find() == MPI_IS_ABSENT)
            finalise(answer_deadline(launcher));
        else
            pmi.finalises_at_exit = getpid();
    }
    pthread_mutex_unlock(&pmi.mutex);
}

static void detach(struct launcher *launcher)
{
    pthread_mutex_lock(&pmi.mutex);
    finalise(answer_deadline(launcher));
    pthread_mutex_unlock(&pmi.mutex);
}

/* The launcher sends no answer. */
static void abort_job(int code, const char *reason)
{
    char request[64];
    (void)reason;
    int length = snprintf(request, sizeof request, "cmd=abort exitcode=%d\n", code);
    pthread_mutex_lock(&pmi.mutex);
    stream_write(pmi.socket, request, (size_t)length, clock_now() + SECOND);
    pmi.ended = true;
    pthread_mutex_unlock(&pmi.mutex);
}

static int number_in(const char *variable)
{
    const char *text = getenv(variable);
    char *end = NULL;
    long value = text ? strtol(text, &end, 10) : -1;
    return text && end != text && !*end && value >= 0 && value <= MOST_RANKS ? (int)value : -1;
}

static int greet(const struct launcher *launcher)
{
    char answer[LINE_SIZE];
    if (pmi.ended || (*pmi.store && inode_of_socket() != pmi.inode))
        return fail(-ENOTSUP,
                    "PMI-1 cannot be used again after a job has been left, or the launcher has failed to answer");
    if (*pmi.store)
        return 0;
    pmi.socket = number_in("PMI_FD");
    pmi.inode = inode_of_socket();
    if (converse(answer, answer_deadline(launcher), "cmd=init pmi_version=1 pmi_subversion=1\n") < 0 ||
        converse(answer, answer_deadline(launcher), "cmd=get_my_kvsname\n") < 0)
        return fail(-ENOTSUP, "PMI_FD is set, but %s", error_cause());
    return find_field(answer, "kvsname", pmi.store, sizeof pmi.store)
               ? 0
               : fail(-ENOTSUP, "the launcher on PMI_FD names no store");
}

int pmi1_open(struct launcher *launcher)
{
    static const struct launcher_ops ops = {"pmi1", exchange, look_up, find_neighbours, close_pmi, abort_job, detach};
    launcher->rank = number_in("PMI_RANK");
    launcher->ranks = number_in("PMI_SIZE");
    if (launcher->rank < 0 || launcher->ranks < 0)
        return fail(-ENOTSUP, "PMI_FD is set, but PMI_RANK or PMI_SIZE is not");
    pthread_mutex_lock(&pmi.mutex);
    int status = greet(launcher);
    if (status == 0) {
        launcher->ops = &ops;
        pmi.users++;
        pmi.finalises_at_exit = 0;
    }
    pthread_mutex_unlock(&pmi.mutex);
    return status;
}
