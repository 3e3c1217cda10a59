/* The choice among NICs, on a made-up machine of two packages with a core each. */
#include "link/fabric/fabric.h"
#include "support/harness.h"
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

#define SETS(mask) "cpuset='" mask "' complete_cpuset='" mask "' nodeset='0x1' complete_nodeset='0x1'"
#define NIC(bus, name)                                                                                \
    "<object type='PCIDev' pci_busid='0000:" bus ":00.0' pci_type='0207 [15b3:1017] [0000:0000] 00'>" \
    "<object type='OSDev' name='" name "' osdev_type='3'/></object>"
#define PACKAGE(index, mask, nics)                                                                  \
    "<object type='Package' os_index='" index "' " SETS(mask) "><object type='PU' os_index='" index \
                                                              "' " SETS(mask) "/>" nics "</object>"

static char machine[] =
    "<?xml version='1.0' encoding='UTF-8'?>\n<topology version='2.0'>"
    "<object type='Machine' os_index='0' allowed_cpuset='0x3' " SETS(
        "0x3") "><object type='NUMANode' os_index='0' " SETS("0x3") "/>" PACKAGE("0", "0x1", NIC("01", "left"))
        PACKAGE("1", "0x2", NIC("81", "right0") NIC("82", "right1")) "</object></topology>\n";

static void use_machine(char *path)
{
    for (char *quote = machine; (quote = strchr(quote, '\''));)
        *quote = '"';
    int file = mkstemp(path);
    CHECK_EQ(write(file, machine, strlen(machine)), strlen(machine));
    close(file);
    setenv("HWLOC_XMLFILE", path, 1);
    setenv("HWLOC_THISSYSTEM", "1", 1);
}

static bool run_on(int core)
{
    cpu_set_t set;
    CPU_ZERO(&set);
    CPU_SET(core, &set);
    return sched_setaffinity(0, sizeof set, &set) == 0;
}

/* The index of the NIC that a process would take first. All are on one network. */
static size_t first_of(struct fi_info *const *nics, size_t count, uint64_t spread)
{
    static struct fi_fabric_attr network = {.name = "network", .prov_name = "provider"};
    static const struct params params;
    struct candidate candidates[4] = {0}, *order[4];
    for (size_t i = 0; i < count; i++) {
        nics[i]->fabric_attr = &network;
        candidates[i].info = nics[i];
        order[i] = &candidates[i];
    }
    candidates_order(&(struct fabric_wish){.params = &params, .spread = spread}, order, count);
    return (size_t)(order[0] - candidates);
}

RANKS_TEST(unit_nic, the_nearest_wins_and_equals_take_turns, BARE_PROCESS)
{
    /* One NIC is known only by its PCI address, and another is not in the topology at all. */
    struct fi_bus_attr bus = {.bus_type = FI_BUS_PCI, .attr.pci.bus_id = 0x82};
    struct fi_domain_attr domains[] = {{.name = "unknown"}, {.name = "right0"}, {.name = "left"}, {.name = "by-bus"}};
    struct fi_info infos[] = {{.domain_attr = &domains[0]},
                              {.domain_attr = &domains[1]},
                              {.domain_attr = &domains[2]},
                              {.domain_attr = &domains[3], .nic = &(struct fid_nic){.bus_attr = &bus}}};
    struct fi_info *const nics[] = {&infos[0], &infos[1], &infos[2], &infos[3]};
    char path[] = "/tmp/btl-machine-XXXXXX";
    if (!run_on(1) || !run_on(0))
        SKIP("this process may not run on cores 0 and 1");
    use_machine(path);
    size_t on_left[] = {first_of(nics, 4, 0), first_of(nics, 4, 1)};
    run_on(1);
    size_t on_right[] = {first_of(nics, 4, 0), first_of(nics, 4, 1), first_of(nics, 4, 2)};
    setenv("PALS_LOCAL_RANKID", "1", 1);
    size_t by_pals = first_of(nics, 4, 0);
    unsetenv("PALS_LOCAL_RANKID");
    setenv("OMPI_COMM_WORLD_LOCAL_RANK", "1", 1);
    size_t by_launcher = first_of(nics, 4, 0);
    unlink(path);

    CHECK(on_left[0] == 2 && on_left[1] == 2);
    CHECK(on_right[0] == 1 && on_right[1] == 3 && on_right[2] == 1);
    CHECK(by_launcher == 3 && by_pals == 3);
}

RANKS_TEST(unit_nic, the_nearest_wins_in_a_step_that_is_confined_to_its_package, BARE_PROCESS)
{
    struct fi_domain_attr domains[] = {{.name = "right0"}, {.name = "left"}};
    struct fi_info infos[] = {{.domain_attr = &domains[0]}, {.domain_attr = &domains[1]}};
    struct fi_info *const nics[] = {&infos[0], &infos[1]};
    char path[] = "/tmp/btl-machine-XXXXXX";
    if (!run_on(0))
        SKIP("this process may not run on core 0");
    strstr(machine, "allowed_cpuset")[strlen("allowed_cpuset='0x")] = '1';
    use_machine(path);
    size_t firsts[] = {first_of(nics, 2, 0), first_of(nics, 2, 1)};
    unlink(path);
    CHECK(firsts[0] == 1 && firsts[1] == 1);
}

/* The candidates that a module would open, of one offer for each provider and domain, all on one device. */
static size_t choose_among(char *const offers[2][2], struct candidate *chosen[LINK_MAX_RAILS])
{
    static struct fi_device_attr device = {.name = "card"};
    static struct fid_nic nic = {.device_attr = &device};
    static struct fi_fabric_attr fabrics[2];
    static struct fi_domain_attr domains[2];
    static struct fi_info infos[2];
    static struct candidates candidates;
    static const struct params params;
    for (size_t i = 0; i < 2; i++) {
        fabrics[i] = (struct fi_fabric_attr){.name = "network", .prov_name = offers[i][0]};
        domains[i].name = offers[i][1];
        infos[i] = (struct fi_info){.fabric_attr = &fabrics[i], .domain_attr = &domains[i], .nic = &nic};
        candidates_add(&candidates, &infos[i], NULL);
    }
    return candidates_choose(&(struct fabric_wish){.params = &params, .spread = 1}, &candidates, chosen);
}

RANKS_TEST(unit_nic, a_second_transport_of_one_device_is_no_second_nic, BARE_PROCESS)
{
    struct candidate *chosen[LINK_MAX_RAILS];
    CHECK_EQ(choose_among((char *const[2][2]){{"verbs;ofi_rxm", "card"}, {"verbs;ofi_rxm", "card-xrc"}}, chosen), 1);
    CHECK_EQ(strcmp(chosen[0]->info->domain_attr->name, "card"), 0);
}

RANKS_TEST(unit_nic, no_process_takes_a_gid_where_the_others_take_an_ip_address, BARE_PROCESS)
{
    static struct candidates candidates;
    static const struct params params;
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(0xc0000201)};
    struct fi_info by_gid = {.addr_format = FI_SOCKADDR_IB,
                             .domain_attr = &(struct fi_domain_attr){.name = "card"},
                             .fabric_attr = &(struct fi_fabric_attr){.name = "network", .prov_name = "verbs;ofi_rxm"}};
    struct fi_info by_ip = by_gid;
    struct candidate *chosen[LINK_MAX_RAILS];
    by_ip.addr_format = FI_SOCKADDR_IN;
    by_ip.src_addr = &address;
    by_ip.src_addrlen = sizeof address;
    candidates_add(&candidates, &by_gid, NULL);
    CHECK_EQ(candidates_choose(&(struct fabric_wish){.params = &params}, &candidates, chosen), 1);
    candidates_add(&candidates, &by_ip, NULL);
    for (uint64_t spread = 0; spread < 2; spread++) {
        CHECK_EQ(candidates_choose(&(struct fabric_wish){.params = &params, .spread = spread}, &candidates, chosen), 1);
        CHECK(chosen[0]->info == &by_ip);
    }
}

RANKS_TEST(unit_nic, a_shared_receive_queue_keeps_its_size, BARE_PROCESS)
{
    unsetenv("FI_OFI_RXM_MSG_RX_SIZE");
    setenv("FI_OFI_RXM_USE_SRX", "1", 1);
    variables_set(false);
    CHECK(!getenv("FI_OFI_RXM_MSG_RX_SIZE"));
    variables_withdraw();
    CHECK(getenv("FI_OFI_RXM_USE_SRX"));
}

RANKS_TEST(unit_nic, omni_path_takes_psm2_before_verbs, BARE_PROCESS)
{
    struct candidate *chosen[LINK_MAX_RAILS];
    CHECK_EQ(choose_among((char *const[2][2]){{"verbs;ofi_rxm", "hfi1_0"}, {"psm2", "hfi1_0"}}, chosen), 1);
    CHECK_EQ(strcmp(provider_of(chosen[0]->info), "psm2"), 0);
}
