/* The command line. */
#include "common/text.h"
#include "pingpong/pingpong.h"
#include <getopt.h>
#include <stdlib.h>
#include <string.h>

const char *const op_names[] = {"send", "tag", "put", "get", "fadd", "barrier", "allreduce", NULL};

static const char usage[] =
    "usage: btl_pingpong [OPTION]...\n"
    "Measures latency, rate and bandwidth between two processes. By itself it forks its peer, pins both and uses\n"
    "loopback. Under a launcher it measures between ranks 0 and 1, and collectives among all ranks.\n"
    "\n"
    "  -p, --provider NAME       the libfabric provider; with none, peers on one host take the local link\n"
    "      --op OP               send (the default), tag, put, get, fadd, barrier, or allreduce (a sum of doubles)\n"
    "      --size N|MIN:MAX      bytes, such as 8 or 1:4m, doubling from MIN to MAX (default 8:1m)\n"
    "      --window N            post N operations, then wait for one answer or flush (default 1)\n"
    "      --iterations N        windows for each size (default: as many as fit in half a second)\n"
    "      --check               verify every byte, and exit with 1 on a wrong one\n"
    "      --json                print one JSON object a line\n"
    "      --threads N           threads in each process, each with a context of its own, except for tag (default 1)\n"
    "      --wait poll|sleep     how to wait (default poll)\n"
    "      --memory heap|window  what put, get and fadd reach: registered malloc memory (the default), or a window\n"
    "      --listen [ADDR:]PORT  serve one peer on another host\n"
    "      --connect HOST:PORT   measure against the peer that listens there\n"
    "      --version             print the version\n"
    "  -h, --help                print this help\n"
    "\n"
    "Latency is the time of one window, and half of that for send or tag with window 1. It is the median over batches\n"
    "of about a millisecond; the 99th percentile is of windows timed one by one.\n"
    "\n"
    "After the table, and in each JSON object, it names the rails that its first thread has used so far, with the\n"
    "bytes of that thread's puts and gets on each. --listen ADDR:PORT and --connect use only the NIC that leads\n"
    "there, unless BTL_RAILS or BTL_INTERFACE is set.\n";

enum { OP = 256, SIZE, WINDOW, ITERATIONS, CHECK, JSON, THREADS, WAIT, MEMORY, LISTEN, CONNECT };

static const struct option known[] = {
    {"provider", required_argument, NULL, 'p'},
    {"op", required_argument, NULL, OP},
    {"size", required_argument, NULL, SIZE},
    {"window", required_argument, NULL, WINDOW},
    {"iterations", required_argument, NULL, ITERATIONS},
    {"check", no_argument, NULL, CHECK},
    {"json", no_argument, NULL, JSON},
    {"threads", required_argument, NULL, THREADS},
    {"wait", required_argument, NULL, WAIT},
    {"memory", required_argument, NULL, MEMORY},
    {"listen", required_argument, NULL, LISTEN},
    {"connect", required_argument, NULL, CONNECT},
    {"version", no_argument, NULL, 'V'},
    {"help", no_argument, NULL, 'h'},
    {0},
};

static void read_sizes(struct plan *plan, char *text)
{
    const uint64_t largest = UINT64_C(1) << 40;
    char *colon = strchr(text, ':');
    if (colon)
        *colon = '\0';
    plan->least_size = tool_number("--size", text, 0, largest);
    plan->most_size = colon ? tool_number("--size's MAX", colon + 1, plan->least_size, largest) : plan->least_size;
}

static void read_option(struct options *options, int option)
{
    struct plan *plan = &options->plan;
    switch (option) {
    case 'p':
        options->provider = optarg;
        break;
    case OP:
        plan->op = (enum op)tool_choice("--op", optarg, op_names);
        break;
    case SIZE:
        read_sizes(plan, optarg);
        break;
    case WINDOW:
        plan->window = tool_number("--window", optarg, 1, 1 << 20);
        break;
    case ITERATIONS:
        plan->iterations = tool_number("--iterations", optarg, 1, INT64_MAX);
        break;
    case CHECK:
        plan->check = true;
        break;
    case JSON:
        options->json = true;
        break;
    case THREADS:
        plan->threads = (unsigned)tool_number("--threads", optarg, 1, MOST_THREADS);
        break;
    case WAIT:
        plan->sleeps = tool_choice("--wait", optarg, (const char *const[]){"poll", "sleep", NULL});
        break;
    case MEMORY:
        plan->in_window = tool_choice("--memory", optarg, (const char *const[]){"heap", "window", NULL});
        break;
    case LISTEN:
        options->listen = optarg;
        break;
    case CONNECT:
        options->connect = optarg;
        break;
    case 'V':
        tool_show_version();
    default:
        exit(fputs(usage, stdout) < 0);
    }
}

static void check_and_set_sizes(struct plan *plan, bool given)
{
    if (plan->op == OP_FADD && given && (plan->least_size != 8 || plan->most_size != 8))
        tool_misuse("--op fadd adds to a word of 8 bytes, so --size can only be 8");
    if (plan->op == OP_ALLREDUCE && plan->least_size % sizeof(double) != 0)
        tool_misuse("--op allreduce sums doubles, so --size must be a multiple of 8");
    if (plan->op == OP_ALLREDUCE && plan->least_size == 0)
        tool_misuse("--op allreduce needs a --size of at least 8");
    if (plan->op == OP_FADD || plan->op == OP_BARRIER)
        plan->least_size = plan->most_size = plan->op == OP_FADD ? 8 : 0;
}

struct options read_options(int argc, char **argv)
{
    struct options options = {.plan = {.least_size = 8, .most_size = 1 << 20, .window = 1, .threads = 1}};
    bool sized = false;
    opterr = 0;
    for (int option; (option = getopt_long(argc, argv, "p:h", known, NULL)) != -1; sized |= option == SIZE) {
        if (option == '?')
            tool_refuse_option(argv);
        read_option(&options, option);
    }
    if (optind < argc)
        tool_misuse("%s is not an option", argv[optind]);
    if (options.listen && options.connect)
        tool_misuse("--listen and --connect go on different hosts");
    if (is_collective(&options.plan) && (options.plan.threads > 1 || options.plan.window > 1))
        tool_misuse("a collective takes neither --threads nor --window");
    check_and_set_sizes(&options.plan, sized);
    return options;
}
