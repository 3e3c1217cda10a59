#include "bootstrap/handshake.h"
#include "base/error.h"
#include "base/random.h"
#include "bootstrap/stream.h"
#include "wire/packet.h"
#include <sodium.h>

_Static_assert(sizeof(struct opening) == OPENING_SIZE, "an opening has no gaps");
_Static_assert(SECRET_SIZE == crypto_kdf_KEYBYTES, "a secret is a key to derive from");
_Static_assert(SECRET_SIZE == crypto_aead_chacha20poly1305_ietf_KEYBYTES, "a secret is a key to seal with");
_Static_assert(TAG_SIZE == crypto_aead_chacha20poly1305_ietf_ABYTES, "a tag is the cipher's");

/* No key seals twice, so the cipher needs no nonce of its own. */
static const uint8_t only_nonce[crypto_aead_chacha20poly1305_ietf_NPUBBYTES];

void secret_draw(struct secret *secret)
{
    random_fill(secret->bytes, SECRET_SIZE);
}

bool secret_equals(const struct secret *first, const struct secret *second)
{
    return crypto_verify_32(first->bytes, second->bytes) == 0;
}

void shared_key_init(struct shared_key *key, const char *text)
{
    size_t length = text ? strlen(text) : 0;
    (void)!sodium_init();
    crypto_generichash(key->hash.bytes, SECRET_SIZE, (const uint8_t *)text, length, NULL, 0);
    key->source = length ? KEY_GIVEN : KEY_NONE;
}

int opening_check(const struct opening *opening, const struct protocol *protocol)
{
    if (opening->magic != protocol->magic)
        return fail(-EPROTO, "does not speak the protocol of %s", protocol->listener);
    if (opening->version != WIRE_VERSION)
        return fail(-EPROTO, "speaks version %u while %s speaks version %d; use one release of libbtlofi throughout",
                    opening->version, protocol->listener, WIRE_VERSION);
    return 0;
}

void secrets_derive(struct secrets *secrets, const struct shared_key *key, const struct opening *opening,
                    const struct challenge *challenge)
{
    struct secret master, *const parts[] = {&secrets->caller_proof, &secrets->listener_proof, &secrets->request_key,
                                            &secrets->answer_key};
    uint8_t said[sizeof *opening + sizeof *challenge];
    memcpy(mempcpy(said, opening, sizeof *opening), challenge, sizeof *challenge);
    crypto_generichash(master.bytes, SECRET_SIZE, said, sizeof said, key->hash.bytes, SECRET_SIZE);
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        crypto_kdf_derive_from_key(parts[i]->bytes, SECRET_SIZE, i, "btlofi-h", master.bytes);
    sodium_memzero(&master, sizeof master);
}

void seal(const struct secret *key, void *bytes, size_t size, uint8_t tag[TAG_SIZE])
{
    crypto_aead_chacha20poly1305_ietf_encrypt_detached(bytes, tag, NULL, bytes, size, NULL, 0, NULL, only_nonce,
                                                       key->bytes);
}

bool unseal(const struct secret *key, void *bytes, size_t size, const uint8_t tag[TAG_SIZE])
{
    return crypto_aead_chacha20poly1305_ietf_decrypt_detached(bytes, NULL, bytes, size, tag, NULL, 0, only_nonce,
                                                              key->bytes) == 0;
}

int send_sealed(int socket, const struct secret *key, const void *bytes, size_t size)
{
    struct {
        struct seal_head head;
        char bytes[LARGEST_SEALED];
    } message;
    message.head.size = (uint32_t)size;
    seal(key, memcpy(message.bytes, bytes, size), size, message.head.tag);
    return stream_write(socket, &message, sizeof message.head + size, 0);
}
