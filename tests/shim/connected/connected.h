/* Connected endpoints, as verbs has them on InfiniBand or RoCE.
 *
 * Each connection is a TCP socket of the shim's own, so that the death of a process ends it. Registrations, the data
 * calls and the hold on buffers are those of the other profiles.
 *
 *   active end                                passive end
 *   fi_connect, then fi_eq_read   CONNECT ->  FI_CONNREQ
 *   FI_CONNECTED                  <- ACCEPT   fi_endpoint and fi_accept
 *   once that has been read       READY ->    FI_CONNECTED
 *
 * From then on the target answers each request in order, and the answer completes it. Unlike a NIC, a process that is
 * stopped answers nothing, and a connection costs a descriptor. */
#pragma once
#include "../shim.h"

enum { CM_DATA_SIZE = 55, LARGEST_QUEUE = 16384 };

/* InfiniBand's reasons for a rejection, whose negatives are the prov_errno of an event. */
enum { NO_LISTENER = 8, CONSUMER_REJECT = 28 };

/* The values of ibv_wc_status, which are the prov_errno of a completion. */
enum status { SUCCEEDED = 0, FLUSHED = 5, ACCESS_REFUSED = 10, RETRIES_EXCEEDED = 12 };

union address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

/* Frames over a socket, in order. */
struct stream {
    int socket; /* or -1 */
    int poller; /* the epoll descriptor that watches it, or -1 */
    int error;  /* the first errno of the socket */
    bool has_ended;
    struct header header;
    struct frame *incoming, *outgoing;
    size_t received, sent; /* of the frames that are under way */
};

/* A request for a connection, from its arrival until it is accepted or rejected. */
struct request {
    struct fid handle;
    struct request *prev, *next;
    struct listener *listener;
    struct connection *connection; /* the endpoint that was opened for it, while that is open */
    enum { ARRIVING, ANNOUNCED, HANDED_OVER, TAKEN } stage;
    struct stream stream;
};

struct listener {
    struct fid_pep fid;
    struct listener *prev, *next; /* of its event queue, once it listens */
    struct fabric *fabric;
    struct notices *notices;
    struct fi_info *info;
    int socket;
    bool listens;
};

/* The provider handles this event itself, but only when the program reads the queue. */
enum { ROUTE_RESOLVED = 1000 };

struct notice {
    struct notice *prev, *next;
    struct fid *fid;
    uint32_t event;
    int error, detail;
    struct request *request;
    size_t size;
    char data[CM_DATA_SIZE];
};

/* An event queue. */
struct notices {
    struct fid_eq fid;
    struct fabric *fabric;
    struct listener *listeners;
    struct notice *waiting;
    int users;
    int poller, bell; /* the first watches the listeners' sockets and the second, which rings while a notice waits */
    char error_data[CM_DATA_SIZE];
};

struct completion {
    struct completion *prev, *next;
    struct fi_cq_msg_entry entry;
    enum status status;
    struct connection *connection; /* these two hold only until it is polled */
    struct operation *operation;
};

/* A completion queue. The NIC's part has a fixed size, and the provider's part, which it polls into, grows. */
struct completions {
    struct fid_cq fid;
    struct domain *domain;
    struct completion *in_nic, *polled;
    size_t size, count; /* of the NIC's part */
    int users;
    int bell; /* or -1 */
    bool is_armed;
};

struct shared_receives {
    struct endpoint endpoint;
    int users;
};

struct connection {
    struct endpoint endpoint;
    struct path path;
    struct notices *notices;
    struct completions *completions;
    struct shared_receives *shared;
    struct stream stream;
    union address near, far;
    size_t tx_depth;
    enum { UNUSED, CONNECTING, ACCEPTING, ESTABLISHED, ENDED } stage;
    bool is_active;       /* it connects, and does not accept */
    bool shares_receives; /* its fi_info said so */
    bool is_up;           /* the program has read FI_CONNECTED */
    bool is_broken;       /* its queue pair is in the error state, and flushes all that is posted */
    bool has_shut_down;   /* FI_SHUTDOWN has been queued */
    uint64_t checked_at;  /* when its requests were last seen to have a chance */
};

/* offer.c */
bool is_connected_fabric(const struct fi_fabric_attr *attr);
bool connected_satisfies(const struct fi_info *hints);
void connected_grant(struct fi_info *info, const struct fi_info *hints);

/* address.c */
socklen_t address_size(const union address *address);
union address address_from(const void *bytes);
bool address_equal(const union address *a, const union address *b);
union address address_of_socket(int socket, bool of_peer);
union address address_disguised(union address address);
int address_give(const union address *address, void *name, size_t *size);

/* stream.c */
int stream_connect(struct stream *stream, union address near, const union address *far);
void stream_watch(struct stream *stream, int poller, void *owner);
void stream_send(struct stream *stream, struct frame *frame, uint64_t due);
void stream_send_cm(struct stream *stream, enum kind kind, const void *data, size_t size);
void stream_push(struct stream *stream);
/* Returns the next frame, or NULL. One with more than `limit` bytes ends the stream. */
struct frame *stream_receive(struct stream *stream, size_t limit);
bool stream_is_unanswered(const struct stream *stream);
void stream_close(struct stream *stream, bool resets);

/* listener.c */
int listener_open(struct fid_fabric *fid, struct fi_info *info, struct fid_pep **result, void *context);
void listener_poll(struct listener *listener);
struct fi_info *request_hand_over(struct request *request);
void request_take(struct fid *handle, struct connection *connection);
/* Parts an endpoint from its request, if it has one. Accepting frees the request, but closing does not. */
void request_leave(const struct connection *connection, bool accepts);

/* notices.c */
int notices_open(struct fid_fabric *fid, struct fi_eq_attr *attr, struct fid_eq **result, void *context);
/* `frame` brings the data, and may be NULL. */
void notices_add(struct notices *notices, struct notice notice, const struct frame *frame);
void notices_forget(struct notices *notices, const struct fid *fid);

/* completions.c */
int completions_open(struct fid_domain *fid, struct fi_cq_attr *attr, struct fid_cq **result, void *context);
/* Ends an operation of the connection or of its shared context. It takes `arrival`. */
void completions_add(struct connection *connection, struct operation *operation, enum status status,
                     struct frame *arrival);
void completions_poll_one(struct completions *completions);
void completions_flush(struct connection *connection);
int connected_trywait(struct fid_fabric *fid, struct fid **fids, int count);

/* connection.c, shared.c */
int connection_open(struct fid_domain *fid, struct fi_info *info, struct fid_ep **result, void *context);
int shared_receives_open(struct fid_domain *fid, struct fi_rx_attr *attr, struct fid_ep **result, void *context);

/* handshake.c */
extern struct fi_ops_cm handshake_ops;
void demand_cm_data(size_t size);
void handshake_begin(struct connection *connection);
void handshake_take(struct connection *connection, const struct frame *frame);
void handshake_come_up(struct connection *connection);
void handshake_announce_shutdown(struct connection *connection);
/* Closes the socket, and tells the program as much as verbs would know. `error` is an errno. */
void handshake_end(struct connection *connection, int error);

/* traffic.c */
struct path *traffic_admit(struct connection *connection);
void traffic_send(struct connection *connection, struct frame *frame, uint64_t due);
/* Fails the oldest request with `status`, and flushes the others. */
void traffic_break(struct connection *connection, enum status status);
bool traffic_progress(struct domain *domain);
void *traffic_run(void *domain);
