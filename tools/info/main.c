/* btl_info: the providers and parameters, as the library sees them. */
#include "common/launch.h"
#include "common/text.h"
#include <getopt.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

static const char usage[] =
    "usage: btl_info [-p PROVIDER] [--params] [--json]\n"
    "Lists each provider and NIC, which one would be chosen, why any is refused, and what is native or emulated.\n"
    "The NICs that a module would use come first, in its order, each with the reason for its place.\n"
    "\n"
    "  -p, --provider NAME  as if the provider parameter were NAME\n"
    "      --params         list the parameters with their values instead\n"
    "      --json           print one JSON object a line\n"
    "      --version        print the version\n"
    "  -h, --help           print this help\n"
    "\n"
    "It also names each BTL_* variable that matches no parameter. It exits with 1 when a module could not open.\n";

static const struct feature {
    uint64_t bit;
    const char *name;
} features[] = {
    {BTL_NATIVE_RMA, "passive-rma"},     {BTL_NATIVE_ATOMICS, "atomics"},   {BTL_NATIVE_DELIVERY, "delivery"},
    {BTL_SCALABLE_ENDPOINT, "scalable"}, {BTL_WAIT_DESCRIPTOR, "sleeping"},
};

static bool json;

static void print_features(const char *heading, uint64_t bits)
{
    const char *separator = "";
    printf(json ? ",\"%s\":[" : "    %s: ", heading);
    for (size_t i = 0; i < sizeof features / sizeof *features; i++) {
        if (bits & features[i].bit) {
            printf(json ? "%s\"%s\"" : "%s%s", separator, features[i].name);
            separator = json ? "," : ", ";
        }
    }
    printf("%s", json ? "]" : *separator ? "\n" : "nothing\n");
}

static void print_candidate(const struct btl_provider *provider)
{
    if (json) {
        putchar(',');
        json_field("addresses", provider->addresses);
        printf(",\"bits_per_s\":%" PRIu64 ",\"order\":%u,", provider->speed, provider->order);
        json_field("reason", provider->reason);
        return;
    }
    if (provider->order)
        printf("    candidate %u: %s\n", provider->order, provider->reason);
    if (*provider->addresses)
        printf("    addresses: %s\n", provider->addresses);
    if (provider->speed)
        printf("    speed: %" PRIu64 " Mbit/s\n", provider->speed / 1000000);
}

static void print_provider(const struct btl_provider *provider, void *any_chosen)
{
    *(bool *)any_chosen |= provider->chosen;
    if (json) {
        json_begin((const char *const[][2]){{"provider", provider->name},
                                            {"domain", provider->domain},
                                            {"fabric", provider->fabric},
                                            {"refusal", provider->refusal},
                                            {0}});
        printf(",\"chosen\":%s", provider->chosen ? "true" : "false");
    } else {
        printf("%s on %s (%s)%s\n", provider->name, provider->domain, provider->fabric,
               provider->chosen ? ": chosen" : "");
        if (provider->refusal)
            printf("    refused: %s\n", provider->refusal);
    }
    print_candidate(provider);
    if (!provider->refusal) {
        print_features("native", provider->features);
        print_features("emulated", ~provider->features);
    }
    if (json)
        puts("}");
}

/* An attempt to open gives the library's own reason. */
static void explain_absence(void)
{
    btl_module *module;
    int status = btl_open(NULL, &module);
    fflush(stdout);
    fprintf(stderr, "btl_info: %s\n", status < 0 ? btl_last_error() : "no provider fits");
    if (status == 0)
        btl_close(module);
}

static int list_providers(void)
{
    bool any_chosen = false;
    tool_check(btl_list_providers(NULL, print_provider, &any_chosen));
    if (!any_chosen)
        explain_absence();
    return !any_chosen;
}

static int list_params(void)
{
    struct btl_param param = {.size = sizeof param};
    int failed = 0, status;
    for (size_t i = 0; (status = btl_describe_param(NULL, i, &param)) != -ENOENT; i++) {
        if (status < 0)
            fprintf(stderr, "btl_info: %s\n", btl_last_error());
        failed |= status < 0;
        if (!json) {
            printf("%s = %s\n    %s\n    Takes %s. Default: %s.\n", param.name, status < 0 ? "(bad)" : param.value,
                   param.help, param.accepts, *param.preset ? param.preset : "empty");
            continue;
        }
        json_begin((const char *const[][2]){{"name", param.name},
                                            {"value", status < 0 ? NULL : param.value},
                                            {"default", param.preset},
                                            {"accepts", param.accepts},
                                            {"help", param.help},
                                            {0}});
        puts("}");
    }
    return failed;
}

/* The library reads only the upper-case spelling. */
static bool names_a_param(const char *variable)
{
    struct btl_param param = {.size = sizeof param};
    for (size_t i = 0; btl_describe_param(NULL, i, &param) != -ENOENT; i++)
        if (strcasecmp(variable + 4, param.name) == 0)
            return !strpbrk(variable, "abcdefghijklmnopqrstuvwxyz");
    return false;
}

static void list_strays(void)
{
    for (char **entry = environ; *entry; entry++) {
        char variable[256];
        snprintf(variable, sizeof variable, "%.*s", (int)strcspn(*entry, "="), *entry);
        if (strncmp(variable, "BTL_", 4) != 0 || names_a_param(variable))
            continue;
        if (json) {
            json_begin((const char *const[][2]){{"unknown_variable", variable}, {0}});
            puts("}");
        } else {
            printf("%s is set, but matches no parameter\n", variable);
        }
    }
}

int main(int argc, char **argv)
{
    static const struct option options[] = {
        {"provider", required_argument, NULL, 'p'}, {"params", no_argument, NULL, 'P'},
        {"json", no_argument, NULL, 'j'},           {"version", no_argument, NULL, 'V'},
        {"help", no_argument, NULL, 'h'},           {0}};
    bool params = false;
    opterr = 0;
    for (int option; (option = getopt_long(argc, argv, "p:h", options, NULL)) != -1;) {
        if (option == 'V')
            tool_show_version();
        if (option == 'h')
            return fputs(usage, stdout) < 0;
        if (option == '?')
            tool_refuse_option(argv);
        if (option == 'p')
            setenv("BTL_PROVIDER", optarg, 1);
        params |= option == 'P';
        json |= option == 'j';
    }
    if (optind < argc)
        tool_misuse("%s is not an option", argv[optind]);
    int status = params ? list_params() : list_providers();
    list_strays();
    return status;
}
