/* Each rank has a ledger: a file with no name, in which the other ranks of its host enter whom they have given up.
 *
 * A rank that was stopped, or cut off by a firewall, hears no notice. When it later sees its neighbour exit, only the
 * ledger tells it whether the neighbour had gone on without it. The writer reaches the file through /proc, so that
 * needs no network and no progress at the reader, and the entry outlasts the writer. */
#include "base/host.h"
#include "job/job.h"
#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define NAME_FORMAT "btlofi-ledger-%016" PRIx64

enum { NAME_SIZE = 64, BATCH = 128 };

struct entry {
    int32_t writer, given_up;
};

int ledger_open(struct btl_job *job)
{
    char name[NAME_SIZE];
    snprintf(name, sizeof name, NAME_FORMAT, job->module->shared.peers.self->owner);
    job->failures.ledger = memfd_create(name, MFD_CLOEXEC);
    if (job->failures.ledger >= 0)
        return fchmod(job->failures.ledger, S_IRUSR | S_IWUSR) == 0 ? 0 : fail_errno("making the job's ledger");
    /* A sandbox that forbids such files must not keep a job from starting. */
    return errno == ENOSYS || errno == EPERM ? 0 : fail_errno("making the job's ledger");
}

/* Opens the ledger among the descriptors of one thread of a process. Returns -1 with errno set if it cannot. */
static int open_through(const struct address *owner, pid_t thread)
{
    char path[NAME_SIZE], wanted[NAME_SIZE], target[NAME_SIZE];
    int ledger = -1, error = ENOENT;
    int length = snprintf(wanted, sizeof wanted, "/memfd:" NAME_FORMAT, address_owner(owner));
    snprintf(path, sizeof path, "/proc/%d/task/%d/fd", owner->pid, thread);
    DIR *descriptors = opendir(path);
    if (!descriptors)
        return -1;
    for (const struct dirent *entry; (entry = readdir(descriptors));) {
        if (readlinkat(dirfd(descriptors), entry->d_name, target, sizeof target) < length ||
            memcmp(target, wanted, (size_t)length) != 0)
            continue;
        /* The owner may close the ledger and reuse its descriptor, so the file is pinned, checked and then opened. */
        int pinned = openat(dirfd(descriptors), entry->d_name, O_PATH | O_CLOEXEC);
        snprintf(path, sizeof path, "/proc/thread-self/fd/%d", pinned);
        errno = pinned < 0 ? errno : ENOENT;
        if (pinned >= 0 && readlink(path, target, sizeof target) >= length &&
            memcmp(target, wanted, (size_t)length) == 0)
            ledger = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
        error = errno;
        close_descriptor(&pinned);
        break;
    }
    closedir(descriptors);
    errno = error;
    return ledger;
}

/* The first loss from `failure` on whose rank is silent, or NULL. */
static const struct failure *next_silent(const struct btl_job *job, const struct failure *failure)
{
    while (failure && !(failure->kind == NOTICE_LOST && standing_is_silent(&job->failures.ranks[failure->head.rank])))
        failure = failure->next;
    return failure;
}

static int append(const struct btl_job *job, int ledger, const struct failure *failure)
{
    while (failure) {
        struct entry entries[BATCH];
        size_t count = 0;
        for (; failure && count < BATCH; failure = next_silent(job, failure->next))
            entries[count++] = (struct entry){job->everyone.rank, failure->head.rank};
        if (write(ledger, entries, count * sizeof *entries) != (ssize_t)(count * sizeof *entries))
            return fail_errno("writing to the ledger of a rank on this host");
    }
    return 0;
}

/* A rank that has closed or exited needs no entry, and one that hides its descriptors cannot be given any. */
static int write_to(struct btl_job *job, int rank, const struct failure *first)
{
    struct address owner;
    guard_take(&job->guard);
    int status = job_read_address(job, rank, &owner, NULL);
    guard_leave(&job->guard);
    if (status < 0 || owner.host != job->module->shared.peers.self->address.host)
        return status;
    int ledger = open_through(&owner, owner.pid);
    if (ledger < 0)
        ledger = open_through(&owner, process_other_thread(owner.pid));
    if (ledger < 0)
        return errno == EMFILE || errno == ENFILE || errno == ENOMEM
                   ? error_check_descriptors(fail_errno("opening the ledger of a rank on this host"))
                   : 0;
    status = append(job, ledger, first);
    close_descriptor(&ledger);
    return status;
}

int ledgers_write(struct btl_job *job)
{
    struct failures *failures = &job->failures;
    const struct failure *first = next_silent(job, failures->vouched ? failures->vouched->next : failures->first);
    int status = 0, cancellation = cancellation_hold();
    for (size_t index = 0; first && status == 0 && index < job->local_count; index++) {
        int rank = job->local_ranks[index];
        if (rank != job->everyone.rank && !failures->ranks[rank].is_dead)
            status = write_to(job, rank, first);
    }
    cancellation_resume(cancellation);
    if (first && status == 0)
        failures->vouched = failures->last;
    return status;
}

/* Returns how many entries it has read, or -1. */
static ssize_t read_batch(const struct btl_job *job, size_t first, struct entry *entries)
{
    if (job->failures.ledger < 0)
        return 0;
    int cancellation = cancellation_hold();
    ssize_t size = pread(job->failures.ledger, entries, BATCH * sizeof *entries, (off_t)(first * sizeof *entries));
    cancellation_resume(cancellation);
    return size < 0 ? -1 : size / (ssize_t)sizeof *entries;
}

/* With `follows` unset it only looks for this rank. */
static int scan(struct btl_job *job, int writer, bool follows)
{
    struct entry entries[BATCH];
    ssize_t count;
    for (size_t first = 0; (count = read_batch(job, first, entries)) > 0; first += (size_t)count) {
        for (const struct entry *entry = entries; entry < entries + count; entry++) {
            if (entry->writer != writer || (unsigned)entry->given_up >= (unsigned)job->everyone.size)
                continue;
            job->failures.ranks[writer].went_without_us |= entry->given_up == job->everyone.rank;
            if (follows &&
                failures_add_loss(job, entry->given_up,
                                  fail(-ECONNRESET, "rank %d had given rank %d up", writer, entry->given_up)) < 0)
                return fail_memory();
        }
    }
    return count < 0 ? fail_errno("reading the job's ledger") : 0;
}

/* If the writer had given us up, the others that it names are of our own part, and we keep them. */
int ledger_read(struct btl_job *job, int writer)
{
    int status = scan(job, writer, false);
    return status < 0 || job->failures.ranks[writer].went_without_us ? status : scan(job, writer, true);
}
