/* Streams of each kind of message, and of puts, over a long wire, beside a plain socket. Many kernels lack netem, so
 * the wire is a third process, which delays the packets between the tun devices of two network namespaces that it
 * makes. usage: wire [N]   loses one packet in N */
#include "ranks.h"
#include <arpa/inet.h>
#include <btl/tag.h>
#include <btl/window.h>
#include <fcntl.h>
#include <linux/if_tun.h>
#include <net/if.h>
#include <poll.h>
#include <stdbool.h>
#include <sys/ioctl.h>

#define ROUND_TRIP 10e-3
#define BYTES_PER_SECOND 125e6
#define WARM_UP 0.5
#define TIMED 2.0

enum { SENDER, RECEIVER };
enum {
    MTU = 32000,
    QUEUE = 1024,
    PORT = 7000,
    TAG = 1,
    IN_FLIGHT = 8 << 20,
    SMALLEST = 8 << 10,
    LARGEST_COPIED = 32 << 10
};

struct side {
    int namespace, device;
    unsigned oldest, next; /* of the packets that this side has sent */
    double busy_until;
    struct packet {
        double arrives_at;
        size_t size;
        char bytes[MTU];
    } packets[QUEUE];
};

static struct side sides[2];
static unsigned long loss_period;
static btl_job *joined;
static struct btl_job_info job;
static btl_endpoint *peer;
static btl_window *window;
static int plain;
static char data[LARGE];

static const char *const hosts[] = {"192.0.2.1", "192.0.2.2"};

static struct sockaddr_in address_of(const char *text)
{
    return (struct sockaddr_in){.sin_family = AF_INET, .sin_port = htons(PORT), .sin_addr.s_addr = inet_addr(text)};
}

static void configure(const char *name, unsigned long what, struct ifreq request)
{
    int control = socket(AF_INET, SOCK_DGRAM, 0);
    snprintf(request.ifr_name, sizeof request.ifr_name, "%s", name);
    require(ioctl(control, what, &request) == 0, "configuring an interface");
    close(control);
}

static struct ifreq with_address(struct sockaddr_in address)
{
    struct ifreq request = {0};
    memcpy(&request.ifr_addr, &address, sizeof address);
    return request;
}

static void make_side(int side)
{
    struct ifreq device = {.ifr_name = "wire", .ifr_flags = IFF_TUN | IFF_NO_PI};
    require(unshare(CLONE_NEWNET) == 0, "making a network namespace");
    sides[side].namespace = open("/proc/self/ns/net", O_RDONLY);
    sides[side].device = open("/dev/net/tun", O_RDWR | O_NONBLOCK);
    require(ioctl(sides[side].device, TUNSETIFF, &device) == 0, "making a tun device");
    configure("wire", SIOCSIFMTU, (struct ifreq){.ifr_mtu = MTU});
    configure("wire", SIOCSIFADDR, with_address(address_of(hosts[side])));
    configure("wire", SIOCSIFNETMASK, with_address(address_of("255.255.255.0")));
    configure("wire", SIOCSIFFLAGS, (struct ifreq){.ifr_flags = IFF_UP});
    configure("lo", SIOCSIFFLAGS, (struct ifreq){.ifr_flags = IFF_UP});
}

/* Takes in what a side has sent, and hands on what is due. Returns the seconds until the next is. */
static double carry(struct side *from, const struct side *to)
{
    double time = now();
    while (from->next - from->oldest < QUEUE) {
        struct packet *packet = &from->packets[from->next % QUEUE];
        ssize_t size = read(from->device, packet->bytes, MTU);
        if (size <= 0)
            break;
        if (loss_period && (unsigned long)random() % loss_period == 0)
            continue;
        from->busy_until = (from->busy_until > time ? from->busy_until : time) + (double)size / BYTES_PER_SECOND;
        packet->arrives_at = from->busy_until + ROUND_TRIP / 2;
        packet->size = (size_t)size;
        from->next++;
    }
    for (; from->oldest != from->next; from->oldest++) {
        const struct packet *packet = &from->packets[from->oldest % QUEUE];
        if (packet->arrives_at > time)
            return packet->arrives_at - time;
        require(write(to->device, packet->bytes, packet->size) > 0, "handing a packet on");
    }
    return ROUND_TRIP;
}

static _Noreturn void be_the_wire(void)
{
    struct pollfd devices[] = {{sides[0].device, POLLIN, 0}, {sides[1].device, POLLIN, 0}};
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_TIMERSLACK, 1);
    for (;;) {
        double out = carry(&sides[0], &sides[1]), back = carry(&sides[1], &sides[0]);
        ppoll(devices, 2, &(struct timespec){.tv_nsec = (long)((out < back ? out : back) * 1e9)}, NULL);
    }
}

static void connect_plainly(void)
{
    struct sockaddr_in address = address_of(hosts[RECEIVER]);
    int own = socket(AF_INET, SOCK_STREAM, 0);
    require(rank == SENDER || (bind(own, (void *)&address, sizeof address) == 0 && listen(own, 1) == 0), "listen");
    meet();
    plain = rank == SENDER ? own : accept(own, NULL, NULL);
    require(rank == RECEIVER || connect(own, (void *)&address, sizeof address) == 0, "connect");
}

/* The receiver counts, since the sender cannot tell what its kernel still holds. */
static double plain_rate(void)
{
    double start = now(), bytes = 0, rates[2];
    while (rank == SENDER && now() < start + WARM_UP + TIMED)
        require(write(plain, data, sizeof data) > 0, "write");
    shutdown(plain, SHUT_WR);
    for (ssize_t size; rank == RECEIVER && (size = read(plain, data, sizeof data)) > 0;)
        bytes += now() > start + WARM_UP ? (double)size : 0;
    gather(&(double){bytes / (now() - start - WARM_UP)}, rates, sizeof *rates, NULL);
    return rates[RECEIVER];
}

enum op { SEND, PUT, TAGGED, JOB, OPS };

static int post(enum op op, size_t size, struct btl_completion *completion)
{
    if (op == TAGGED)
        return btl_tag_send(job.context, peer, TAG, data, size, 0, completion);
    if (op == JOB)
        return btl_job_send(joined, RECEIVER, data, size);
    return op == PUT ? btl_window_put(job.context, window, RECEIVER, 0, data, size, completion)
                     : btl_send_any(job.context, peer, TAG, NULL, 0, data, size, 0, completion);
}

/* Each of these receives until an empty message. */
static void receive_job_messages(void)
{
    for (size_t size = 1; size;)
        check(btl_job_receive(joined, &(int){SENDER}, data, (size = sizeof data, &size), -1));
}

static void receive_tagged(void)
{
    enum { POSTED = IN_FLIGHT / LARGE };
    static struct btl_completion completions[POSTED];
    struct btl_tag_info infos[POSTED];
    for (size_t count = 0;; count++) {
        size_t place = count % POSTED;
        check(btl_wait(job.context, &completions[place], -1));
        if (count >= POSTED && !infos[place].size)
            break;
        check(btl_tag_receive(job.context, peer, TAG, UINT64_MAX, data, sizeof data, &infos[place], 0,
                              &completions[place]));
    }
    for (size_t place = 0; place < POSTED; place++) {
        btl_tag_cancel(job.context, &completions[place]);
        btl_wait(job.context, &completions[place], -1);
    }
}

/* The library holds back what it copies. Larger transfers take turns on completions, or any number would pile up. */
static double stream(enum op op, size_t size, double seconds)
{
    static struct btl_completion completions[IN_FLIGHT / SMALLEST];
    double start = now();
    size_t count = 0;
    for (; now() < start + seconds; count++) {
        struct btl_completion *completion =
            size > LARGEST_COPIED || op == TAGGED ? &completions[count % (IN_FLIGHT / size)] : NULL;
        int status = completion ? btl_wait(job.context, completion, -1) : 0;
        while (status == 0 && (status = post(op, size, completion)) == -EAGAIN) {
            btl_wait(job.context, NULL, 1);
            status = 0;
        }
        check(status);
    }
    for (size_t i = 0; i < IN_FLIGHT / size; i++)
        check(btl_wait(job.context, &completions[i], -1));
    check(btl_flush(job.context, peer));
    return (double)(count * size) / (now() - start);
}

static void ignore(const struct btl_message *message, void *unused)
{
    (void)message;
    (void)unused;
}

static void measure(double floor)
{
    static const size_t sizes[] = {SMALLEST, 64 << 10, 256 << 10, LARGE};
    static const char *const names[OPS] = {"send", "put", "tagged", "job"};
    printf("%-6s %5s %7s %6s\n%-6s %5s %7.1f\n", "op", "KiB", "MB/s", "share", "socket", "", floor / 1e6);
    for (enum op op = 0; op < OPS; op++) {
        for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
            stream(op, sizes[i], WARM_UP);
            double rate = stream(op, sizes[i], TIMED);
            printf("%-6s %5zu %7.1f %6.2f\n", names[op], sizes[i] >> 10, rate / 1e6, rate / floor);
            fflush(stdout);
        }
        if (op >= TAGGED)
            check(post(op, 0, NULL));
    }
}

int main(int argc, char **argv)
{
    loss_period = argc > 1 ? strtoul(argv[1], NULL, 10) : 0;
    make_side(SENDER);
    make_side(RECEIVER);
    pid_t wire = fork();
    require(wire >= 0, "fork");
    if (wire == 0)
        be_the_wire();
    ranks_fork(2);
    require(setns(sides[rank].namespace, CLONE_NEWNET) == 0, "entering a network namespace");
    connect_plainly();
    double floor = plain_rate();

    joined = join((const char *[]){"local=off", "interface=wire", NULL}, &job);
    check(btl_set_handler(job.module, TAG, ignore, NULL));
    check(btl_job_endpoint(joined, !rank, &peer));
    check(btl_window_create(job.team, &(struct btl_segment){NULL, LARGE}, 1, &window));
    if (rank == SENDER) {
        measure(floor);
    } else {
        receive_tagged();
        receive_job_messages();
    }
    check(btl_barrier(job.team, NULL));
    check(btl_window_destroy(window));
    check(btl_job_leave(joined));
    meet();
    if (rank == SENDER) {
        kill(wire, SIGKILL);
        waitpid(wire, NULL, 0);
    }
    return ranks_end();
}
