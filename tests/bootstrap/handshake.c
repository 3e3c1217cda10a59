/* What a relay, a false listener and another release see of the handshake. Each test runs for the root and for a
 * service. Rank 0 listens, and rank 1 calls and plays the third party. */
#include "bootstrap/root.h"
#include "bootstrap/service.h"
#include "line.h"
#include "support/joined.h"
#include "support/port.h"
#include "support/service.h"
#include "support/shell.h"
#include <poll.h>
#include <pthread.h>
#include <unistd.h>

#define KEY "open-sesame"

enum { UP, DOWN, TAPE_SIZE = 16384 };
enum { UP_PROVEN = OPENING_SIZE + SECRET_SIZE, DOWN_PROVEN = sizeof(struct challenge) + SECRET_SIZE };

static int port, consulted;

static const struct protocol *protocol(void)
{
    return me.plan->data;
}

static bool is_root(void)
{
    return protocol() == &root_protocol;
}

static int count_client(struct btl_client *client, void *data)
{
    (void)client, (void)data;
    consulted++;
    return 0;
}

static void set_up(void)
{
    if (is_root()) {
        port = reserve_port();
        broadcast(0, &port, sizeof port);
    } else {
        open_module(NULL);
        port = listen_at_rank_0(KEY, count_client, NULL);
    }
}

/* Rank 0 admits exactly one more caller, and rank 1 calls the port `at`. */
static int meet(int at)
{
    struct btl_connection server = {.size = sizeof server, .key = KEY};
    if (is_root())
        return try_join(NULL, "root=127.0.0.1:%d rank=%d size=2 job_key=" KEY, at, me.rank);
    if (me.rank == 1)
        return btl_connect(me.context, loopback_at(at), &server, -1, NULL);
    UNTIL(consulted);
    CHECK_EQ(consulted--, 1);
    return 0;
}

static void part(void)
{
    barrier();
    if (is_root())
        MUST(leave_our_job());
    CHECK_EQ(consulted, 0);
    barrier();
}

/* Stands between rank 1 and whatever `act` makes of its one connection. */
static struct third_party {
    void (*act)(int line);
    pthread_t thread;
    int listener, port;
    char tapes[2][TAPE_SIZE];
    size_t sizes[2];
    int flipped_way;
    size_t flipped_at; /* 0 for none */
} third;

static void *take_one_call(void *unused)
{
    int line = MUST(accept(third.listener, NULL, NULL));
    third.act(line);
    close(line);
    return unused;
}

static int meet_through(void (*act)(int line))
{
    third.act = act;
    third.sizes[UP] = third.sizes[DOWN] = 0;
    third.listener = listen_plainly(&third.port);
    CHECK_EQ(pthread_create(&third.thread, NULL, take_one_call, NULL), 0);
    int status = meet(third.port);
    pthread_join(third.thread, NULL);
    close(third.listener);
    return status;
}

/* Passes bytes both ways and records them, until one end hangs up. */
static void relay(int line)
{
    struct pollfd ends[] = {[UP] = {line, POLLIN, 0}, [DOWN] = {dial(port), POLLIN, 0}};
    while (poll(ends, 2, -1) != 0) {
        int way = ends[UP].revents ? UP : DOWN;
        size_t at = third.sizes[way];
        ssize_t count = read(ends[way].fd, third.tapes[way] + at, TAPE_SIZE - at);
        if (count <= 0)
            break;
        third.sizes[way] += (size_t)count;
        if (third.flipped_at && way == third.flipped_way && third.flipped_at - at < (size_t)count)
            third.tapes[way][third.flipped_at] ^= 1;
        send(ends[!way].fd, third.tapes[way] + at, (size_t)count, MSG_NOSIGNAL);
    }
    close(ends[DOWN].fd);
}

/* Records what the caller says until it hangs up. */
static void record_caller(int line)
{
    for (ssize_t count; (count = read(line, third.tapes[UP] + third.sizes[UP], TAPE_SIZE - third.sizes[UP])) > 0;)
        third.sizes[UP] += (size_t)count;
}

static void record_exactly(int line, size_t size)
{
    CHECK_EQ(recv(line, third.tapes[UP] + third.sizes[UP], size, MSG_WAITALL), size);
    third.sizes[UP] += size;
}

static void check_not_on_tape(const void *bytes, size_t size)
{
    for (int way = UP; way <= DOWN; way++)
        CHECK(!memmem(third.tapes[way], third.sizes[way], bytes, size));
}

static void replay_listener(int line)
{
    say(line, third.tapes[DOWN], DOWN_PROVEN);
    record_caller(line);
}

static void replay_caller(void)
{
    char heard[TAPE_SIZE];
    int line = dial(port);
    say(line, third.tapes[UP], third.sizes[UP]);
    CHECK_EQ(hear(line, heard, sizeof heard), DOWN_PROVEN);
    CHECK(secret_equals((struct secret *)(heard + sizeof(struct challenge)), &(struct secret){0}));
    close(line);
}

static void record_and_replay(void)
{
    struct btl_address address;
    struct shared_key key;
    uint64_t tokens[2];
    set_up();
    MUST(me.rank ? meet_through(relay) : meet(port));
    MUST(btl_get_address(me.module, &address));
    allgather(&((const struct address *)address.bytes)->token, tokens, sizeof *tokens);
    part();
    if (me.rank == 1) {
        CHECK(third.sizes[UP] > UP_PROVEN + address.size && third.sizes[DOWN] > DOWN_PROVEN + sizeof(struct address));
        shared_key_init(&key, KEY);
        check_not_on_tape(KEY, strlen(KEY));
        check_not_on_tape(&key.hash, sizeof key.hash);
        check_not_on_tape(&tokens[0], sizeof *tokens);
        check_not_on_tape(&tokens[1], sizeof *tokens);
        replay_caller();
        REFUSED(meet_through(replay_listener), -EACCES, "another key");
        CHECK_EQ(third.sizes[UP], UP_PROVEN);
    }
    MUST(meet(port));
    part();
}

static enum key_source claimed_source;

static void reflect(int line)
{
    record_exactly(line, OPENING_SIZE);
    say(line, &(struct challenge){protocol()->magic, 0, claimed_source, {{0}}}, sizeof(struct challenge));
    record_exactly(line, SECRET_SIZE);
    say(line, third.tapes[UP] + OPENING_SIZE, SECRET_SIZE);
    record_caller(line);
}

/* Says that it has no key, and gives the proof that goes with that. */
static void prove_no_key(int line)
{
    struct challenge challenge = {protocol()->magic, 0, KEY_NONE, {{0}}};
    struct opening opening;
    struct shared_key none;
    struct secrets secrets;
    record_exactly(line, OPENING_SIZE);
    shared_key_init(&none, NULL);
    secrets_derive(&secrets, &none, memcpy(&opening, third.tapes[UP], sizeof opening), &challenge);
    say(line, &challenge, sizeof challenge);
    say(line, &secrets.listener_proof, SECRET_SIZE);
    record_caller(line);
}

static void call_false_listeners(void)
{
    set_up();
    if (me.rank == 0)
        return;
    for (claimed_source = KEY_NONE; claimed_source <= KEY_FILE; claimed_source++) {
        REFUSED(meet_through(reflect), -EACCES, "key");
        CHECK_EQ(third.sizes[UP], UP_PROVEN);
    }
    REFUSED(meet_through(prove_no_key), -EACCES, "has no key");
    CHECK_EQ(third.sizes[UP], UP_PROVEN);
}

static int meet_with_flip(int way, size_t at)
{
    third.flipped_way = way;
    third.flipped_at = at;
    return meet_through(relay);
}

static void change_the_way_in(void)
{
    set_up();
    if (me.rank == 1) {
        REFUSED(meet_with_flip(UP, offsetof(struct opening, rank)), -EACCES, "key");
        REFUSED(meet_with_flip(UP, offsetof(struct opening, nonce)), -EACCES, "key");
        REFUSED(meet_with_flip(DOWN, offsetof(struct challenge, key_source)), -EACCES, "key");
        REFUSED(meet_with_flip(DOWN, offsetof(struct challenge, nonce)), -EACCES, "key");
        REFUSED(meet_with_flip(UP, UP_PROVEN - 1), -EACCES, "key");
        REFUSED(meet_with_flip(DOWN, DOWN_PROVEN - 1), -EACCES, "key");
        CHECK_EQ(third.sizes[UP], UP_PROVEN);
        REFUSED(meet_with_flip(UP, UP_PROVEN + 3), -EPROTO, "changed on its way");
        REFUSED(meet_with_flip(UP, UP_PROVEN + sizeof(struct seal_head)), -EPROTO, "changed on its way");
    }
    MUST(meet(port));
    part();
}

static size_t flip_in_answer;

/* Rank 0 cannot know that its answer was spoilt, so it is left to be killed. */
static void change_the_way_out(void)
{
    set_up();
    if (me.rank == 1) {
        REFUSED(meet_with_flip(DOWN, DOWN_PROVEN + flip_in_answer), -EPROTO, "changed on");
        return;
    }
    MUST(meet(port));
    for (;;)
        pause();
}

/* Releases 1.0 and 1.1 read a head that ends in 256 bytes of key, and answer another version in clear. */
static size_t old_head_size(void)
{
    return (is_root() ? 20 : 16) + 256;
}

static void be_old_listener(int line)
{
    static const char cause[] = "one speaks version 3\033 and the other version 2";
    uint32_t head[] = {protocol()->magic, (uint32_t)-EPROTO, 0, sizeof cause - 1};
    char padded[256] = "";
    record_exactly(line, old_head_size());
    recv(line, padded, sizeof padded, MSG_DONTWAIT);
    say(line, head, is_root() ? 12 : 16);
    say(line, strncpy(padded, cause, sizeof padded), is_root() ? sizeof padded : strlen(cause));
}

static void be_old_caller(uint32_t version)
{
    uint32_t request[100] = {protocol()->magic, version, 1}, answer[256] = {0};
    char words[32];
    int line = dial(port);
    say(line, request, old_head_size() + sizeof(struct address));
    size_t size = hear(line, answer, sizeof answer - 1);
    close(line);
    CHECK(answer[0] == protocol()->magic && answer[1] == (uint32_t)-EPROTO && answer[2] == 0);
    CHECK(is_root() ? size >= 12 + 256 : size == 16 + answer[3]);
    snprintf(words, sizeof words, "speaks version %u while", version);
    CHECK_CONTAINS((const char *)&answer[is_root() ? 3 : 4], words);
}

static void meet_other_releases(void)
{
    set_up();
    if (me.rank == 1) {
        be_old_caller(1);
        be_old_caller(2);
        REFUSED(meet_through(be_old_listener), -EPROTO, "version 3? and the other version 2");
        REFUSED(meet_with_flip(UP, offsetof(struct opening, version) + 1), -EPROTO, "use one release");
    }
    MUST(meet(port));
    part();
}

#define HANDSHAKE_TEST(name, body)                                       \
    Test(unit_handshake, root_##name)                                    \
    {                                                                    \
        RUN_RANKS(body, .start = START_BARE, .data = &root_protocol);    \
    }                                                                    \
    Test(unit_handshake, service_##name)                                 \
    {                                                                    \
        RUN_RANKS(body, .start = START_BARE, .data = &service_protocol); \
    }

HANDSHAKE_TEST(shows_a_relay_no_key_or_token_and_cannot_be_replayed, record_and_replay)
HANDSHAKE_TEST(gives_a_false_listener_no_address, call_false_listeners)
HANDSHAKE_TEST(admits_nobody_whose_bytes_were_changed, change_the_way_in)
HANDSHAKE_TEST(tells_another_release_of_its_version_and_hears_of_it, meet_other_releases)

Test(unit_handshake, a_changed_answer_or_table_is_refused)
{
    const struct {
        const struct protocol *protocol;
        size_t at;
    } flips[] = {{&service_protocol, 3},
                 {&service_protocol, sizeof(struct seal_head) + sizeof(struct service_answer)},
                 {&root_protocol, sizeof(struct seal_head)},
                 {&root_protocol, sizeof(struct seal_head) + sizeof(struct root_answer)}};
    for (size_t i = 0; i < COUNT_OF(flips); i++) {
        flip_in_answer = flips[i].at;
        RUN_RANKS(change_the_way_out, .start = START_BARE, .victims = 1 << 0, .data = flips[i].protocol);
    }
}
