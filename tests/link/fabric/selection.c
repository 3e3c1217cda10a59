/* The choice of provider, interface and link. */
#include "support/harness.h"
#include "support/notes.h"
#include <stdlib.h>
#include <string.h>

static void forget_link(void)
{
    unsetenv("BTL_PROVIDER");
    unsetenv("BTL_LOCAL");
    unsetenv("FI_PROVIDER");
}

/* The provider that a module takes under these parameters. */
static const char *choice_for(const char *params)
{
    static char name[64];
    open_module(params);
    snprintf(name, sizeof name, "%s", me.attributes.provider);
    MUST(close_module());
    return name;
}

RANKS_TEST(unit_selection, follows_provider_lists, BARE_PROCESS)
{
    forget_link();
    CHECK_EQ(strcmp(choice_for("provider=sockets"), "sockets"), 0);
    CHECK_EQ(strcmp(choice_for("provider=SoCkEtS"), "sockets"), 0);
    CHECK_EQ(strcmp(choice_for("provider=nonesuch,sockets"), "sockets"), 0);
    CHECK_EQ(strcmp(choice_for("provider=tcp;ofi_rxm"), "tcp;ofi_rxm"), 0);

    char best[64], avoid[96];
    snprintf(best, sizeof best, "%s", choice_for(NULL));
    snprintf(avoid, sizeof avoid, "provider=^nonesuch,%s", best);
    CHECK(strcmp(choice_for(avoid), best) != 0);
}

RANKS_TEST(unit_selection, obeys_fi_provider, BARE_PROCESS)
{
    forget_link();
    setenv("FI_PROVIDER", "sockets", 1);
    CHECK_EQ(strcmp(choice_for(NULL), "sockets"), 0);
    REFUSED(open_with("provider=shm", 0, 0, &me.module), -ENODEV, "shm");
}

RANKS_TEST(unit_selection, obeys_exclusions_in_fi_provider, BARE_PROCESS)
{
    forget_link();
    setenv("FI_PROVIDER", "^tcp,net,udp,shm,verbs", 1);
    CHECK_EQ(strcmp(choice_for(NULL), "sockets"), 0);
}

RANKS_TEST(unit_selection, names_an_unknown_provider_or_interface, BARE_PROCESS)
{
    REFUSED(open_with("provider=nonesuch", 0, 0, &me.module), -ENODEV, "nonesuch");
    REFUSED(open_with("interface=nowhere0", 0, 0, &me.module), -ENODEV, "nowhere0");
    open_module("interface=lo");
    CHECK_EQ(strcmp(me.attributes.domain, "lo"), 0);
}

struct listing {
    int visits, chosen, refused;
    char name[64];
};

static void visit(const struct btl_provider *provider, void *data)
{
    struct listing *listing = data;
    CHECK(*provider->name && provider->domain && provider->fabric);
    listing->visits++;
    listing->refused += provider->refusal && *provider->refusal;
    if (provider->chosen) {
        CHECK(!provider->refusal);
        listing->chosen++;
        snprintf(listing->name, sizeof listing->name, "%s", provider->name);
    }
}

RANKS_TEST(unit_selection, the_list_marks_what_open_takes, BARE_PROCESS)
{
    forget_link();
    struct listing listing = {0};
    int count = MUST(btl_list_providers(NULL, visit, &listing));
    CHECK_EQ(count, listing.visits);
    CHECK_EQ(listing.chosen, 1);
    CHECK_EQ(strcmp(listing.name, choice_for(NULL)), 0);

    listing = (struct listing){0};
    struct btl_options options = {.size = sizeof options, .params = (const char *[]){"provider=nonesuch", NULL}};
    MUST(btl_list_providers(&options, visit, &listing));
    CHECK_EQ(listing.chosen, 0);
    CHECK(listing.visits > 0 && listing.refused == listing.visits);
}

static void check_link(const char *params, const char *expected)
{
    open_module(params);
    quiet_barrier();
    add_rank(!me.rank);
    warm_up();
    const char *name = btl_link_name(me.context, me.next);
    CHECK_THAT(strcmp(name, expected) == 0, "\"%s\" leads to the %s link", params, name);
    barrier();
    MUST(close_module());
    quiet_barrier();
}

RANKS_TEST(unit_selection, the_local_link_yields_to_a_named_provider, .start = START_BARE)
{
    forget_link();
    check_link("", "local");
    check_link("local=off", "fabric");
    check_link(me.rank ? "local=off" : "local=on", "fabric");
    check_link("provider=sockets", "fabric");
    check_link("provider=sockets local=on", "local");
}
