/* The file that --report names: this host's versions, hardware and settings, and then all that the checker says. It is
 * meant for a bug report, so it leaves out whatever would let a reader into the job. */
#include "check.h"
#include "common/launch.h"
#include <hwloc.h>
#include <stdarg.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>

static const char *path, *provider;
static FILE *file;

static void write_system(void)
{
    struct utsname system;
    struct rlimit locked;
    char scope[16] = "none\n";
    unsigned version = btl_version(), hwloc = hwloc_get_api_version();
    fprintf(file, "# Versions\nlibbtlofi %u.%u.%u\n", version / 10000, version / 100 % 100, version % 100);
    struct btl_attributes attributes = {.size = sizeof attributes};
    if (run.info.module && btl_get_attributes(run.info.module, &attributes) == 0)
        fprintf(file, "libfabric %u.%u\n", attributes.fabric_major, attributes.fabric_minor);
    fprintf(file, "hwloc %s, running with interface %u.%u\n", HWLOC_VERSION, hwloc >> 16, hwloc >> 8 & 0xff);
    if (uname(&system) == 0)
        fprintf(file, "kernel %s %s on %s\n", system.sysname, system.release, system.machine);

    fprintf(file, "\n# Limits\npage size: %ld\n", sysconf(_SC_PAGESIZE));
    if (getrlimit(RLIMIT_MEMLOCK, &locked) == 0)
        fprintf(file, "locked memory: %lld\n", (long long)locked.rlim_cur);
    FILE *yama = fopen("/proc/sys/kernel/yama/ptrace_scope", "re");
    fprintf(file, "Yama's ptrace scope: %s", !yama || fgets(scope, sizeof scope, yama) ? scope : "unknown\n");
    if (yama)
        fclose(yama);
}

static void write_nic(hwloc_topology_t topology, hwloc_obj_t device)
{
    char nodes[64];
    hwloc_bitmap_list_snprintf(nodes, sizeof nodes, hwloc_get_non_io_ancestor_obj(topology, device)->nodeset);
    fprintf(file, "NIC %s, near NUMA nodes %s", device->name, nodes);
    if (device->parent->type == HWLOC_OBJ_PCI_DEVICE)
        fprintf(file, ", PCI id %04x:%04x", device->parent->attr->pcidev.vendor_id,
                device->parent->attr->pcidev.device_id);
    fputc('\n', file);
}

static void write_topology(void)
{
    static const hwloc_obj_type_t types[] = {HWLOC_OBJ_PACKAGE, HWLOC_OBJ_NUMANODE, HWLOC_OBJ_CORE, HWLOC_OBJ_PU};
    hwloc_topology_t topology;
    fputs("\n# Topology\n", file);
    if (hwloc_topology_init(&topology) < 0)
        return;
    hwloc_topology_set_io_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_IMPORTANT);
    /* hwloc finds devices in sysfs without this plugin, which leaks. */
    hwloc_topology_set_components(topology, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "pci");
    if (hwloc_topology_load(topology) == 0) {
        hwloc_obj_t package = hwloc_get_obj_by_type(topology, HWLOC_OBJ_PACKAGE, 0);
        const char *model = package ? hwloc_obj_get_info_by_name(package, "CPUModel") : NULL;
        fprintf(file, "processor: %s\n", model ? model : "unknown");
        for (size_t i = 0; i < COUNT_OF(types); i++)
            fprintf(file, "%s: %d\n", hwloc_obj_type_string(types[i]), hwloc_get_nbobjs_by_type(topology, types[i]));
        for (hwloc_obj_t device = NULL; (device = hwloc_get_next_osdev(topology, device));)
            if (device->attr->osdev.type == HWLOC_OBJ_OSDEV_NETWORK ||
                device->attr->osdev.type == HWLOC_OBJ_OSDEV_OPENFABRICS)
                write_nic(topology, device);
    }
    hwloc_topology_destroy(topology);
}

static void write_provider(const struct btl_provider *offered, void *unused)
{
    (void)unused;
    fprintf(file, "%s %u.%u on %s: ", offered->name, offered->version_major, offered->version_minor, offered->domain);
    if (offered->refusal)
        fprintf(file, "refused: %s\n", offered->refusal);
    else
        fprintf(file, "features 0x%llx, %llu Mbit/s\n", (unsigned long long)offered->features,
                (unsigned long long)offered->speed / 1000000);
}

static void write_providers(void)
{
    char setting[300];
    snprintf(setting, sizeof setting, "provider=%s", provider ? provider : "");
    struct btl_options options = {.size = sizeof options,
                                  .params = (const char *const[]){provider ? setting : NULL, NULL}};
    fputs("\n# Providers\n", file);
    btl_list_providers(&options, write_provider, NULL);
}

/* Some providers take a job's key under the name of a UUID. */
static void write_setting(const char *name, const char *value)
{
    static const char *const secrets[] = {"key", "token", "uuid", "auth", "secret", "password"};
    for (size_t i = 0; i < COUNT_OF(secrets) && *value; i++)
        if (strcasestr(name, secrets[i]))
            value = "(withheld)";
    fprintf(file, "%s = %s\n", name, value);
}

static void write_settings(void)
{
    struct btl_param param = {.size = sizeof param};
    int status;
    fputs("\n# Settings\n", file);
    for (size_t i = 0; (status = btl_describe_param(run.info.module, i, &param)) != -ENOENT; i++)
        write_setting(param.name, status ? "(bad)" : param.value);
    for (char **entry = environ; *entry; entry++) {
        char name[128];
        const char *value = strchr(*entry, '=');
        snprintf(name, sizeof name, "%.*s", (int)strcspn(*entry, "="), *entry);
        if (value && strncmp(name, "FI_", 3) == 0)
            write_setting(name, value + 1);
    }
}

void file_begin(void)
{
    const char *name = path;
    path = NULL;
    if (!name || run.info.rank != 0)
        return;
    if (!(file = fopen(name, "we")))
        tool_fail("cannot write %s: %m", name);
    setvbuf(file, NULL, _IOLBF, 0); /* a crash leaves all that came before it */
    write_system();
    write_topology();
    write_settings();
    write_providers();
    fputs("\n# Results\n", file);
}

static bool launcher_names_another_rank(void)
{
    static const char *const variables[] = {"PMIX_RANK", "PMI_RANK", "BTL_RANK"};
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        const char *rank = getenv(variables[i]);
        if (rank && strtol(rank, NULL, 10) > 0)
            return true;
    }
    return false;
}

/* A job that cannot start is worth a report too, from the one process that would have been rank 0. */
static void on_failure(const char *text)
{
    if (!run.info.module && launcher_names_another_rank())
        return;
    file_begin();
    if (file)
        fprintf(file, "error: %s\n", text);
}

void file_request(const char *name, const char *wanted_provider)
{
    path = name;
    provider = wanted_provider;
    tool_on_failure(on_failure);
}

void file_end(void)
{
    FILE *written = file;
    file = NULL;
    if (written && (ferror(written) | fclose(written)))
        tool_fail("the report could not be written whole");
}

void say(const char *format, ...)
{
    FILE *const streams[] = {stdout, file};
    for (size_t i = 0; i < COUNT_OF(streams) && streams[i]; i++) {
        va_list arguments;
        va_start(arguments, format);
        vfprintf(streams[i], format, arguments);
        va_end(arguments);
        fflush(streams[i]);
    }
}
