/* An input is all that a stranger sends, to a lobby and to a caller. It has no key, so it must get nowhere. */
#include "bootstrap/caller.h"
#include "bootstrap/lobby.h"
#include "bootstrap/root.h"
#include "support.h"
#include "wire/packet.h"
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

static struct lobby lobby;
static struct sockaddr_un place = {.sun_family = AF_UNIX};
static socklen_t place_size = sizeof place;

static int take(struct lobby *unused, struct guest *guest)
{
    (void)unused, (void)guest;
    EXPECT(false);
}

static void turn_away(struct lobby *unused, struct guest *guest, int status)
{
    (void)unused;
    EXPECT(!guest_is_proven(guest) && (status == -EPROTO || status == -EACCES));
    guest_answer(guest, "no", 2);
}

static void say_all(int line, const uint8_t *data, size_t size)
{
    EXPECT(stream_write(line, data, size, 0) == 0 && shutdown(line, SHUT_WR) == 0);
}

static void call_lobby(const uint8_t *data, size_t size)
{
    int line = socket(AF_UNIX, SOCK_STREAM, 0);
    EXPECT(connect(line, (struct sockaddr *)&place, place_size) == 0);
    say_all(line, data, size);
    EXPECT(lobby_serve(&lobby) == 0 && !lobby_has_waiting(&lobby));
    close(line);
}

static void answer_caller(const uint8_t *data, size_t size)
{
    struct caller caller = {.protocol = &root_protocol, .key = lobby.key};
    int ends[2];
    EXPECT(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    caller_begin(&caller, ends[0]);
    say_all(ends[1], data, size);
    int status = caller_advance(&caller);
    EXPECT(caller.stage <= CALLER_PROOF && (status == -ECONNRESET || status == -EPROTO || status == -EACCES));
    close(ends[0]);
    close(ends[1]);
}

int LLVMFuzzerInitialize(int *count, char ***arguments)
{
    static const struct lobby_rules rules = {&root_protocol, take, turn_away, NULL};
    struct shared_key key;
    (void)count, (void)arguments;
    /* Binding to no name makes the kernel choose one. */
    int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);
    EXPECT(bind(listener, (struct sockaddr *)&place, sizeof place.sun_family) == 0 && listen(listener, 1) == 0);
    EXPECT(getsockname(listener, (struct sockaddr *)&place, &place_size) == 0);
    shared_key_init(&key, "sesame");
    EXPECT(lobby_open(&lobby, &rules, &key, listener, 1) == 0);

    uint32_t words[(OPENING_SIZE + SECRET_SIZE) / 4] = {ROOT_MAGIC, WIRE_VERSION};
    seed(words, sizeof words);
    words[1] = 0;
    seed(words, sizeof words);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    call_lobby(data, size);
    answer_caller(data, size);
    return 0;
}
