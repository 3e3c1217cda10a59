#include "bootstrap/key_file.h"
#include "base/error.h"
#include "base/host.h"
#include <fcntl.h>
#include <sodium.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define OR_JOB_KEY "set BTL_JOB_KEY to the same secret for all ranks"
#define FOLDER "/btlofi"
#define NAME "/job_key"
#define DRAFT_SUFFIX ".XXXXXX"

enum { KEY_DIGITS = 2 * SECRET_SIZE };

/* The XDG specification says to ignore a path that is not absolute. */
static int find_path(char path[PATH_MAX])
{
    const char *config = secure_getenv("XDG_CONFIG_HOME"), *home = secure_getenv("HOME");
    bool has_config = config && *config == '/';
    if (!has_config && !(home && *home == '/'))
        return fail(-ENOENT, "a root off loopback needs a key, and neither HOME nor XDG_CONFIG_HOME names a folder for "
                             "the key file; set one, or " OR_JOB_KEY);
    size_t length =
        (size_t)snprintf(path, PATH_MAX, "%s%s" FOLDER NAME, has_config ? config : home, has_config ? "" : "/.config");
    if (length + sizeof DRAFT_SUFFIX > PATH_MAX)
        return fail(-ENAMETOOLONG, "the key file's path is too long; shorten XDG_CONFIG_HOME, or " OR_JOB_KEY);
    return 0;
}

/* Makes the folder whose name is the first `length` bytes of `path`. Returns an errno, as the next three do. */
static int make_folder(const char *path, size_t length)
{
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%.*s", (int)length, path);
    return access(folder, F_OK) == 0 || mkdir(folder, S_IRWXU) == 0 || errno == EEXIST ? 0 : errno;
}

/* Makes the folder for configuration and ours within it, but never a home. */
static int make_folders(const char *path)
{
    size_t config_length = strlen(path) - strlen(FOLDER NAME);
    int error = make_folder(path, config_length);
    return error ? error : make_folder(path, config_length + strlen(FOLDER));
}

static int write_draft(int file, const struct secret *secret)
{
    char text[KEY_DIGITS + 1];
    sodium_bin2hex(text, sizeof text, secret->bytes, SECRET_SIZE);
    text[KEY_DIGITS] = '\n';
    errno = ENOSPC; /* a short write sets none */
    bool is_written =
        write(file, text, sizeof text) == sizeof text && fchmod(file, S_IRUSR | S_IWUSR) == 0 && fsync(file) == 0;
    sodium_memzero(text, sizeof text);
    return is_written ? 0 : errno;
}

/* The file appears whole or not at all, and of several ranks that try at once the first wins. NFS has that only with
 * link, and a file system without links only with renameat2. */
static int publish(const char *draft, const char *path)
{
    if (link(draft, path) == 0 || errno == EEXIST)
        return 0;
    return renameat2(AT_FDCWD, draft, AT_FDCWD, path, RENAME_NOREPLACE) == 0 || errno == EEXIST ? 0 : errno;
}

static int make_file(const char *path)
{
    char draft[PATH_MAX + sizeof DRAFT_SUFFIX];
    struct secret secret;
    secret_draw(&secret);
    snprintf(draft, sizeof draft, "%s" DRAFT_SUFFIX, path);
    int error = make_folders(path), file = error ? -1 : mkostemp(draft, O_CLOEXEC);
    if (file >= 0) {
        error = write_draft(file, &secret);
        close_descriptor(&file);
        error = error ? error : publish(draft, path);
        unlink(draft);
    } else if (!error) {
        error = errno;
    }
    sodium_memzero(&secret, sizeof secret);
    return error ? fail(-error,
                        "a root off loopback needs a key, and %.200s cannot be made: %s; set XDG_CONFIG_HOME to a "
                        "writable folder that the hosts share, or " OR_JOB_KEY,
                        path, strerror(error))
                 : 0;
}

static int check_privacy(const char *path, const struct stat *facts)
{
    if (facts->st_uid != geteuid())
        return fail(-EACCES, "the key file %.200s belongs to another user; replace it with your own, or " OR_JOB_KEY,
                    path);
    if (!S_ISREG(facts->st_mode))
        return fail(-EINVAL, "the key file %.200s is not a regular file; remove it, or " OR_JOB_KEY, path);
    if (facts->st_mode & (S_IRWXG | S_IRWXO))
        return fail(-EACCES,
                    "the key file %.200s is open to other users, with mode %04o; chmod 600 it, or if they may have "
                    "read it, remove it on every host",
                    path, facts->st_mode & ALLPERMS);
    return 0;
}

static int fail_to_read(const char *path)
{
    int error = errno;
    struct stat facts;
    int status = stat(path, &facts) == 0 ? check_privacy(path, &facts) : 0;
    return status < 0 ? status
                      : fail(-error, "the key file %.200s cannot be read: %s; mend that, or " OR_JOB_KEY, path,
                             strerror(error));
}

/* The key is the digits as text, so that a rank which has them as its job_key has the same key. */
static int read_key(int file, const char *path, struct shared_key *key)
{
    char text[2 * KEY_DIGITS] = "";
    struct stat facts;
    int status = fstat(file, &facts) < 0 ? fail_to_read(path) : check_privacy(path, &facts);
    if (status < 0)
        return status;
    ssize_t size = read(file, text, sizeof text - 1);
    if (size < 0)
        return fail_to_read(path);
    size_t digits = strspn(text, "0123456789abcdefABCDEF"), ending = strspn(text + digits, "\r\n");
    text[digits] = '\0';
    if (digits != KEY_DIGITS || (off_t)(digits + ending) != facts.st_size)
        status = fail(-EINVAL,
                      "the key file %.200s is %s, and should hold %d hexadecimal digits; copy it again from another "
                      "host, or remove it to have a new one made",
                      path, size ? "damaged" : "empty", KEY_DIGITS);
    if (status == 0) {
        shared_key_init(key, text);
        key->source = KEY_FILE;
    }
    sodium_memzero(text, sizeof text);
    return status;
}

int key_file_load(struct shared_key *key, char path[PATH_MAX])
{
    const int flags = O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK; /* a FIFO in the file's place must not hang us */
    int status = find_path(path);
    if (status < 0)
        return status;
    int file = open(path, flags);
    if (file < 0 && errno == ENOENT) {
        if ((status = make_file(path)) < 0)
            return status;
        file = open(path, flags);
    }
    status = file < 0 ? fail_to_read(path) : read_key(file, path, key);
    close_descriptor(&file);
    return status;
}
