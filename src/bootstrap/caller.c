#include "bootstrap/caller.h"
#include "base/error.h"
#include "wire/packet.h"

enum { STATUS_SIZE = offsetof(struct challenge, key_source), LONGEST_CAUSE = 255, GOES_ON = 1 };

void caller_init(struct caller *caller, const struct protocol *protocol, const char *key, const void *request,
                 size_t size)
{
    *caller = (struct caller){.protocol = protocol, .request = request, .request_size = size, .socket = -1};
    shared_key_init(&caller->key, key);
}

static int expect(struct caller *caller, enum caller_stage stage, void *bytes, size_t size)
{
    caller->stage = stage;
    caller->intake = (struct intake){bytes, size};
    return GOES_ON;
}

/* Here and below a failed write is ignored, because the next read then fails too or brings the reason. */
void caller_begin(struct caller *caller, int socket)
{
    caller->socket = socket;
    caller->opening = (struct opening){.magic = caller->protocol->magic, .version = WIRE_VERSION, .rank = caller->rank};
    expect(caller, CALLER_STATUS, &caller->challenge, STATUS_SIZE);
    secret_draw(&caller->opening.nonce);
    stream_write(socket, &caller->opening, sizeof caller->opening, 0);
}

static int fail_as_impostor(const struct caller *caller)
{
    return fail(-EPROTO, "%s", caller->protocol->impostor);
}

static int take_status(struct caller *caller)
{
    if (caller->challenge.magic != caller->protocol->magic)
        return fail_as_impostor(caller);
    if (caller->challenge.status == 0)
        return expect(caller, CALLER_CHALLENGE, (char *)&caller->challenge + STATUS_SIZE,
                      sizeof caller->challenge - STATUS_SIZE);
    memset(caller->answer, 0, sizeof caller->answer);
    return expect(caller, CALLER_REFUSAL, caller->answer + STATUS_SIZE,
                  caller->protocol->cause_at + LONGEST_CAUSE - STATUS_SIZE);
}

/* Anyone may have sent a refusal of the opening, so it cannot choose the status, or put control codes in the text. */
static int take_refusal(struct caller *caller)
{
    char *cause = caller->answer + caller->protocol->cause_at;
    for (char *letter = cause; *letter; letter++)
        if (*letter < ' ' || *letter > '~')
            *letter = '?';
    return *cause ? fail(-EPROTO, "%s", cause) : fail_as_impostor(caller);
}

static int take_challenge(struct caller *caller)
{
    int status = caller->choose_key ? caller->choose_key(caller) : 0;
    if (status < 0)
        return status;
    secrets_derive(&caller->secrets, &caller->key, &caller->opening, &caller->challenge);
    stream_write(caller->socket, &caller->secrets.caller_proof, sizeof(struct secret), 0);
    return expect(caller, CALLER_PROOF, &caller->proof, sizeof caller->proof);
}

static int take_proof(struct caller *caller)
{
    if (!secret_equals(&caller->proof, &caller->secrets.listener_proof))
        return fail(-EACCES, "%s has %s key", caller->protocol->listener,
                    caller->challenge.key_source == KEY_NONE ? "no"
                    : caller->key.source == KEY_NONE         ? "a"
                                                             : "another");
    send_sealed(caller->socket, &caller->secrets.request_key, caller->request, caller->request_size);
    return expect(caller, CALLER_HEAD, &caller->head, sizeof caller->head);
}

static int fail_as_changed(const struct caller *caller)
{
    return fail(-EPROTO, "the answer of %s was changed on its way", caller->protocol->listener);
}

static int take_part(struct caller *caller)
{
    const struct seal_head *head = &caller->head;
    switch (caller->stage) {
    case CALLER_STATUS:
        return take_status(caller);
    case CALLER_REFUSAL:
        return take_refusal(caller);
    case CALLER_CHALLENGE:
        return take_challenge(caller);
    case CALLER_PROOF:
        return take_proof(caller);
    case CALLER_HEAD:
        return head->size > sizeof caller->answer ? fail_as_changed(caller)
                                                  : expect(caller, CALLER_ANSWER, caller->answer, head->size);
    default:
        return unseal(&caller->secrets.answer_key, caller->answer, head->size, head->tag) ? 0 : fail_as_changed(caller);
    }
}

int caller_advance(struct caller *caller)
{
    int status;
    do {
        status = stream_take(caller->socket, &caller->intake);
        /* A refusal's text ends where the listener hangs up. */
        if (status == 0 || (status == -ECONNRESET && caller->stage == CALLER_REFUSAL))
            status = take_part(caller);
    } while (status == GOES_ON);
    return status;
}
