/*
 * What a storage server and its clients say to each other; docs/streams.md specifies it. A message
 * is a type and a size, of 32 bits each, and a body. A connection serves one store.
 */
#ifndef NT_STORE_PROTOCOL_H
#define NT_STORE_PROTOCOL_H

#include "format/entries.h"

#include <netdb.h>
#include <sys/uio.h>
#include <sys/un.h>

#define NT_PROTOCOL_MAGIC 0x5352544eU /* "NTRS" */
#define NT_PROTOCOL_VERSION 1U
#define NT_MAX_STORE_NAME 200U
#define NT_MAX_TOKEN_SIZE 256U
#define NT_MAX_HELLO_SIZE 1024U
#define NT_MAX_MESSAGE_SIZE (NT_MAX_SEGMENT_SIZE + 8192U)
#define NT_MAX_READ_SIZE (1U << 20)
#define NT_SHARED_SLOTS 3U /* segments of each stream in shared memory, used in turn */

/* Those marked * have no reply. After NT_MESSAGE_ERROR the server closes the connection. */
enum nt_message_type {
    NT_MESSAGE_OK = 1,
    NT_MESSAGE_ERROR = 2,   /* u32 status; text */
    NT_MESSAGE_CREATE = 3,  /* u32 magic; u32 version; blob token; blob name */
    NT_MESSAGE_OPEN = 4,    /* the same. The reply: u64 size, and locally the file's descriptor */
    NT_MESSAGE_READ = 5,    /* u64 offset; u64 size. The reply: those bytes */
    NT_MESSAGE_BLOCK = 6,   /* * a sealed block that is not of a typed stream */
    NT_MESSAGE_STREAM = 7,  /* a schema's block. The reply, locally: the descriptor of its slots */
    NT_MESSAGE_SEGMENT = 8, /* * struct nt_segment_message; notes; entries, unless in a slot */
    NT_MESSAGE_WAIT = 9,    /* u32 stream. The reply comes once its next slot is free */
    NT_MESSAGE_SYNC = 10,
    NT_MESSAGE_FINISH = 11,
};

struct nt_message_header {
    uint32_t type;
    uint32_t size;
};

struct nt_segment_message {
    uint32_t stream;
    uint32_t count;
    uint32_t size;
    uint32_t notes_size;
    uint64_t start;
    uint64_t end;
};

/* Sends at most 3 parts as one message, with the descriptor `passed` unless that is -1. */
bool nt_message_send(int fd, enum nt_message_type type, const struct iovec *parts, size_t count,
                     int passed, struct nt_error *error);

/*
 * The caller then reads the body. With `passed` NULL, a descriptor that came along is dropped. If
 * the peer has gone, fails with NT_ERROR_TRUNCATED.
 */
bool nt_message_receive(int fd, struct nt_message_header *header, int *passed,
                        struct nt_error *error);

bool nt_check_store_name(const char *name, struct nt_error *error);

/* $NANOTRAIL_SOCKET, or a path in a folder of this user's own, or of the user who ran sudo. */
struct nt_socket_path {
    char text[sizeof(((struct sockaddr_un *)0)->sun_path) + 1];
    bool in_own_folder;
};
struct nt_socket_path nt_default_socket(void);
uid_t nt_socket_user(void);

bool nt_unix_address(const char *path, struct sockaddr_un *address, struct nt_error *error);

/* Resolves "HOST:PORT" or "[HOST]:PORT". No host means loopback. Free with freeaddrinfo. */
struct addrinfo *nt_tcp_addresses(const char *text, struct nt_error *error);

/* Turns off delays, and has a peer that vanishes noticed within minutes. */
void nt_tune_tcp(int fd);

#endif
