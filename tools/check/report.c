/* Each thread's current operation, the count of checks, and the verdict, which rank 0 prints. */
#include "check.h"
#include "common/launch.h"
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { TEXT_SIZE = 256, COURIER_SECONDS = 5 };

static const char *const titles[PROMISES] = {
    [ORDER] = "1. messages arrive once, whole and in order",
    [STRANGERS] = "2. a sender that was never added is heard and answered",
    [VISIBILITY] = "3. what is completed, flushed or fenced is visible",
    [ATOMICITY] = "4. atomics on one location are atomic with each other",
    [BOUNDS] = "5. a slow reader holds its sender back",
    [HANDLERS] = "6. handlers may send, put, get and progress, and always reply",
    [DELIVERY] = "7. what was accepted is delivered, even at close",
    [MISUSE] = "8. the library does not exit, catch signals or print",
    [MATCHING] = "tagged messages",
    [WINDOWS] = "windows",
    [CHAINS] = "chains",
    [COLLECTIVES] = "collectives",
};

struct complaint {
    uint32_t promise;
    char text[4 * TEXT_SIZE];
};

static _Thread_local struct operation {
    enum promise promise;
    atomic_ullong number;
    char text[TEXT_SIZE];
} in_hand = {.promise = DELIVERY, .text = "starting"};

static _Atomic uint64_t checks[PROMISES];
static uint64_t totals[PROMISES]; /* over all ranks, once a promise is known to be kept */
static FILE *capture;
static int saved_streams[2];

void begin(enum promise promise, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(in_hand.text, sizeof in_hand.text, format, arguments);
    va_end(arguments);
    in_hand.promise = promise;
    in_hand.number++;
}

void count_check(enum promise promise)
{
    atomic_fetch_add_explicit(&checks[promise == PROMISES ? in_hand.promise : promise], 1, memory_order_relaxed);
}

/* Collects what the process prints, until capture_end. */
void capture_start(void)
{
    fflush(NULL);
    capture = tmpfile();
    if (!capture)
        fail("cannot make a temporary file: %s", strerror(errno));
    for (int i = 0; i < 2; i++) {
        saved_streams[i] = dup(STDOUT_FILENO + i);
        dup2(fileno(capture), STDOUT_FILENO + i);
    }
}

/* Passes on what was collected, and returns whether there was anything. */
bool capture_end(void)
{
    if (!capture)
        return false;
    fflush(NULL);
    for (int i = 0; i < 2; i++) {
        dup2(saved_streams[i], STDOUT_FILENO + i);
        close(saved_streams[i]);
    }
    bool found = false;
    char line[TEXT_SIZE];
    for (rewind(capture); fgets(line, sizeof line, capture); fputs(line, stderr))
        found = true;
    fclose(capture);
    capture = NULL;
    return found;
}

/* Prints a line for each promise and the totals. Returns the exit status. */
static int print_verdict(const struct complaint *complaint)
{
    int passed = 0;
    for (unsigned promise = 0; promise < PROMISES; promise++) {
        if (complaint && complaint->promise == promise) {
            say("FAILED      %s\n", titles[promise]);
        } else if (totals[promise]) {
            say("ok          %s (%llu checks)\n", titles[promise], (unsigned long long)totals[promise]);
            passed++;
        } else {
            say("unfinished  %s\n", titles[promise]);
        }
    }
    if (complaint)
        say("first wrong operation, with --seed %llu: %s\n", (unsigned long long)run.seed, complaint->text);
    say("%d passed, %d failed\n", passed, complaint != NULL);
    return passed == PROMISES ? EXIT_SUCCESS : EXIT_FAILURE;
}

/* Takes a complaint to rank 0 in a module of its own, since the job's may be what is broken. Rank 0 then ends. */
static void *courier(void *complaint)
{
    btl_endpoint *root;
    btl_module *module = open_stranger(0, 2 * (uint64_t)run.info.ranks + (uint64_t)run.info.rank, &root);
    if (!module)
        return NULL;
    btl_context *context = btl_context_current(module);
    btl_send_any(context, root, tag_of(COMPLAINT, 0), NULL, 0, complaint, sizeof(struct complaint), 0, NULL);
    btl_expect(context, root, 1);
    for (double end = now() + COURIER_SECONDS; now() < end && btl_endpoint_status(root) == 0;)
        btl_wait(context, NULL, 100);
    return NULL;
}

static _Noreturn void conclude(struct complaint *complaint)
{
    static pthread_mutex_t first = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&first);
    capture_end();
    if (run.info.rank == 0) {
        print_verdict(complaint);
        raise(SIGTERM); /* lets the shm provider remove its files, and then ends a tool with status 1 */
        _exit(EXIT_FAILURE);
    }
    pthread_t thread;
    if (run.cards && run.cards[0].address_size && pthread_create(&thread, NULL, courier, complaint) == 0)
        pthread_join(thread, NULL);
    tool_fail("with --seed %llu: %s", (unsigned long long)run.seed, complaint->text);
}

void fail_for(enum promise promise, const char *format, ...)
{
    struct complaint complaint = {.promise = promise};
    int length = snprintf(complaint.text, sizeof complaint.text, "rank %d, ", run.info.rank);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(complaint.text + length, sizeof complaint.text - (size_t)length, format, arguments);
    va_end(arguments);
    conclude(&complaint);
}

void fail(const char *format, ...)
{
    char cause[2 * TEXT_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    fail_for(in_hand.promise, "operation %llu, %s: %s", in_hand.number, in_hand.text, cause);
}

int must(int result)
{
    if (result < 0)
        fail("%s", btl_last_error());
    return result;
}

void verify_bytes(const void *found, const void *expected, size_t size)
{
    const unsigned char *is = found, *should = expected;
    size_t at = memcmp(found, expected, size) == 0 ? size : 0;
    while (at < size && is[at] == should[at])
        at++;
    VERIFY(at == size, "byte %zu of %zu is 0x%02x, not 0x%02x", at, size, is[at], should[at]);
}

static void on_complaint(const struct btl_message *message, void *unused)
{
    (void)unused;
    struct complaint complaint = *(const struct complaint *)message->data;
    complaint.text[sizeof complaint.text - 1] = '\0';
    conclude(&complaint);
}

static void on_error(const struct btl_error *error, void *unused)
{
    (void)unused;
    if (error->status != -ESHUTDOWN && !is_strangers_end(error))
        fail_for(ORDER, "around operation %llu, %s: %s", in_hand.number, in_hand.text, error->text);
}

/* The watchdog thread, which catches a call of the library that never returns. The checker's own waits time out by
 * themselves. */
static void *run_watchdog(void *argument)
{
    const struct operation *operation = argument;
    unsigned long long seen;
    do {
        seen = operation->number;
        sleep(2 * PATIENCE_SECONDS);
    } while (operation->number != seen);
    fail_for(operation->promise, "operation %llu, %s: it hangs", seen, operation->text);
}

void report_start(void)
{
    pthread_t watchdog;
    if (pthread_create(&watchdog, NULL, run_watchdog, &in_hand) != 0)
        fail("cannot start a thread");
    pthread_detach(watchdog);
    listen_to(COMPLAINT, on_complaint);
    must(btl_set_error_handler(run.info.module, on_error, NULL));
}

void report_progress(double seconds, uint64_t rounds)
{
    uint64_t sum = 0;
    for (int promise = 0; promise < PROMISES; promise++)
        sum += checks[promise];
    say("%5.0f s: %llu rounds, %llu checks on rank 0\n", seconds, (unsigned long long)rounds, (unsigned long long)sum);
}

/* All ranks call this when they have done with a set of promises, one bit for each. */
void report_kept(unsigned promises)
{
    uint64_t sums[PROMISES];
    for (int promise = 0; promise < PROMISES; promise++)
        sums[promise] = checks[promise];
    add_up(sums, PROMISES);
    for (int promise = 0; promise < PROMISES; promise++)
        if (promises >> promise & 1)
            totals[promise] = sums[promise];
}

/* Prints the verdict and returns the exit status. `status` tells whether the job ended well. */
int report_verdict(int status)
{
    const struct complaint bad_end = {DELIVERY, "leaving the job, as told above"};
    return run.info.rank == 0 ? print_verdict(status ? &bad_end : NULL) : status;
}
