#include "common/launch.h"
#include "common/cores.h"
#include <inttypes.h>
#include <netinet/in.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST_SETTINGS = 48, SETTING_SIZE = 300 };

struct settings {
    size_t count;
    const char *list[MOST_SETTINGS + 1];
    char text[MOST_SETTINGS][SETTING_SIZE];
};

static bool is_child;
static void (*tell_failure)(const char *text);

void tool_on_failure(void (*tell)(const char *text))
{
    tell_failure = tell;
}

void tool_fail(const char *format, ...)
{
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    fflush(stdout);
    fprintf(stderr, "%s: %s\n", program_invocation_short_name, text);
    if (tell_failure && !is_child)
        tell_failure(text);
    /* We avoid exit, because it would run libfabric's destructors while other threads may be inside it. We raise
     * SIGTERM first if the shm provider catches that: it removes its files, and then calls the previous handler. */
    struct sigaction action;
    if (sigaction(SIGTERM, NULL, &action) == 0 && (action.sa_flags & SA_SIGINFO))
        raise(SIGTERM);
    _exit(1);
}

static void quit(int signal)
{
    (void)signal;
    _exit(1);
}

static __attribute__((format(printf, 2, 3))) void set(struct settings *settings, const char *format, ...)
{
    va_list arguments;
    if (settings->count == MOST_SETTINGS)
        tool_fail("too many parameters");
    va_start(arguments, format);
    vsnprintf(settings->text[settings->count], SETTING_SIZE, format, arguments);
    va_end(arguments);
    settings->list[settings->count] = settings->text[settings->count];
    settings->list[++settings->count] = NULL;
}

/* Returns whether any launcher started us. btl_job_join refuses the launchers that it cannot talk to. */
static bool was_launched(void)
{
    static const char *const signs[] = {"BTL_ROOT", "PMIX_RANK", "PMI_FD", "PMI_PORT", "OMPI_COMM_WORLD_SIZE"};
    const char *tasks = getenv("SLURM_STEP_NUM_TASKS");
    for (size_t i = 0; i < sizeof signs / sizeof *signs; i++)
        if (getenv(signs[i]))
            return true;
    return tasks && strtol(tasks, NULL, 10) > 1;
}

/* Returns a socket that keeps the port ours without listening, so that rank 0 can bind it too. */
static int reserve_port(unsigned *port)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int holder = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (holder < 0 || setsockopt(holder, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
        bind(holder, (struct sockaddr *)&address, sizeof address) < 0 ||
        getsockname(holder, (struct sockaddr *)&address, &(socklen_t){sizeof address}) < 0)
        tool_fail("no port on loopback: %m");
    *port = ntohs(address.sin_port);
    return holder;
}

static int fork_ranks(const struct launch *launch, struct settings *settings)
{
    unsigned port;
    uint64_t key;
    int rank = 0, holder = reserve_port(&port);
    pid_t parent = getpid();
    if (getrandom(&key, sizeof key, 0) != sizeof key)
        tool_fail("getrandom: %m");
    fflush(NULL);
    for (int child = 1; child < launch->procs && !is_child; child++) {
        pid_t pid = fork();
        if (pid < 0)
            tool_fail("fork: %m");
        is_child = pid == 0;
        rank = is_child ? child : 0;
    }
    if (is_child && (prctl(PR_SET_PDEATHSIG, SIGTERM) < 0 || getppid() != parent))
        _exit(1);
    if (launch->pin)
        tool_pin(rank);
    set(settings, "root=127.0.0.1:%u", port);
    set(settings, "rank=%d", rank);
    set(settings, "size=%d", launch->procs);
    set(settings, "job_key=%" PRIx64, key);
    return holder;
}

static void on_error(const struct btl_error *error, void *unused)
{
    (void)unused;
    if (error->status != -ESHUTDOWN)
        tool_fail("%s", error->text);
}

void tool_launch(const struct launch *launch, struct btl_job_info *info, btl_job **job)
{
    struct settings settings = {0};
    const char *interface = launch->interface;
    int holder = -1;
    signal(SIGTERM, quit);
    if (launch->root) {
        set(&settings, "root=%s", launch->root);
        set(&settings, "rank=%d", launch->root_rank);
        set(&settings, "size=2");
    } else if (!was_launched()) {
        holder = fork_ranks(launch, &settings);
        interface = "lo";
    }
    if (launch->provider)
        set(&settings, "provider=%s", launch->provider);
    if (!getenv("BTL_PEER_TIMEOUT"))
        set(&settings, "peer_timeout=5s");
    for (const char *const *param = launch->params; param && *param; param++)
        set(&settings, "%s", *param);
    bool prefers = interface && !getenv("BTL_INTERFACE");
    if (prefers)
        set(&settings, "interface=%s", interface);

    struct btl_options module = {
        .size = sizeof module, .flags = launch->one_thread ? BTL_OPEN_ONE_THREAD : 0, .params = settings.list};
    struct btl_job_options options = {.size = sizeof options, .module = &module};
    int status = btl_job_join(&options, job);
    /* The provider may lack the preferred interface, as an RDMA NIC lacks loopback, so try again without the
     * preference. */
    if (status == -ENODEV && prefers) {
        settings.list[--settings.count] = NULL;
        status = btl_job_join(&options, job);
    }
    if (holder >= 0)
        close(holder);
    /* A child exits in silence, because the parent meets the same error and reports it once. */
    if (is_child && (status == -ENODEV || status == -EINVAL))
        _exit(1);
    tool_check(status);
    info->size = sizeof *info;
    tool_check(btl_job_describe(*job, info));
    tool_check(btl_set_error_handler(info->module, on_error, NULL));
}

int tool_finish(btl_job *job, int status)
{
    tool_check(btl_job_leave(job));
    for (int ended; !is_child && wait(&ended) > 0;) {
        if (WIFSIGNALED(ended))
            fprintf(stderr, "%s: a rank has died: %s\n", program_invocation_short_name, strsignal(WTERMSIG(ended)));
        if (ended != 0 && status == 0)
            status = 1;
    }
    return status;
}
