/* The kernel's types and fields that the network probes read, declared as in kernel.h. */
#ifndef NT_CAPTURE_BPF_NET_TYPES_H
#define NT_CAPTURE_BPF_NET_TYPES_H

#include "capture/bpf/kernel.h"

#include <bpf/bpf_endian.h>

#define AF_UNIX 1
#define AF_INET6 10
#define SOCK_STREAM 1
#define SOCK_DGRAM 2
#define IPPROTO_TCP 6
#define IPPROTO_UDP 17
#define IPPROTO_FRAGMENT 44
#define ETH_P_IPV6 0x86dd
#define TCP_ESTABLISHED 1
#define TCP_SYN_SENT 2
#define TCP_SYN_RECV 3
#define TCP_TIME_WAIT 6
#define TCP_CLOSE 7
#define TCP_LISTEN 10
#define TCP_NEW_SYN_RECV 12
#define TCP_FLAG_SYN 0x02
#define TCP_NAGLE_OFF 1
#define TCP_NAGLE_CORK 2
#define TCP_CHRONO_RWND_LIMITED 2
#define RCV_SHUTDOWN 1
#define MSG_PEEK 0x2
#define MSG_ERRQUEUE 0x2000

/* The starts of headers, as they are on the wire. */
struct tcp_header {
    __be16 source;
    __be16 destination;
    __be32 sequence;
    __be32 acknowledged;
    __u8 words; /* in the high four bits */
    __u8 flags;
};

struct udp_header {
    __be16 source;
    __be16 destination;
    __be16 length;
    __be16 checksum;
};

struct ipv4_header {
    __u16 unread[2];
    __be16 id;
    __be16 fragment; /* the low 13 bits are its offset */
    __u32 unread_too;
    __be32 source;
    __be32 destination;
};

struct ipv6_header {
    __u16 unread[3];
    __u8 next_header;
    __u8 hop_limit;
    __be32 source[4];
    __be32 destination[4];
    __u16 unread_too;
    __be16 fragment; /* if that is the next header; the high 13 bits are its offset */
};

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the kernel's names */
#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

typedef struct {
    int counter;
} atomic_t;

typedef struct refcount_struct {
    atomic_t refs;
} refcount_t;

typedef struct {
    int owned;
} socket_lock_t;

struct in6_addr {
    union {
        __u32 u6_addr32[4];
    } in6_u;
};

struct sock_common {
    __u32 skc_daddr;
    __u32 skc_rcv_saddr;
    __u16 skc_dport;
    __u16 skc_num;
    unsigned short skc_family;
    unsigned char skc_state;
    struct in6_addr skc_v6_daddr;
    struct in6_addr skc_v6_rcv_saddr;
};

struct inode___socket {
    unsigned long i_ino;
};

struct file___socket {
    struct inode___socket *f_inode;
    void *private_data;
};

struct fdtable___socket {
    struct file___socket **fd;
};

struct files_struct___socket {
    struct fdtable___socket *fdt;
};

struct task_struct___socket {
    struct files_struct___socket *files;
};

struct socket {
    struct file___socket *file;
    struct sock *sk;
};

struct sk_buff {
    struct sock *sk;
    unsigned int len;
    unsigned int data_len;
    int skb_iif;
    __be16 protocol;
    __u16 transport_header;
    __u16 network_header;
    unsigned char *head;
    unsigned char *data;
};

struct sk_buff_head {
    struct sk_buff *prev;
    __u32 qlen;
};

struct sock {
    struct sock_common __sk_common;
    socket_lock_t sk_lock;
    atomic_t sk_drops;
    struct sk_buff_head sk_receive_queue;
    __u16 sk_type;
    __u16 sk_protocol;
    __u8 sk_shutdown;
    __u32 sk_ack_backlog;
    __u32 sk_max_ack_backlog;
    struct socket *sk_socket;
};

struct inet_sock {
    __u16 inet_sport;
};

struct inet_connection_sock {
    struct inet_sock icsk_inet;
};

struct tcp_sock {
    struct inet_connection_sock inet_conn;
    __u32 rcv_nxt;
    __u32 copied_seq;
    __u32 write_seq;
    __u32 snd_nxt;
    __u32 snd_una;
    __u32 snd_sml;
    __u32 mss_cache;
    __u32 total_retrans;
    __u32 dsack_dups;
    __u64 bytes_received;
    __u32 data_segs_in;
    __u64 bytes_acked;
    __u64 bytes_retrans;
    __u64 tcp_clock_cache;
    __u8 chrono_type : 2;
    __u8 nonagle : 4;
};

struct request_sock {
    struct sock_common __req_common;
};

struct inet_request_sock {
    __u16 acked : 1;
};

struct tcp_request_sock {
    __u64 snt_synack;
    __u32 rcv_isn;
};

struct udp_sock {
    struct sk_buff_head reader_queue;
};

struct unix_address {
    refcount_t refcnt;
};

struct unix_sock {
    struct unix_address *addr;
    struct sock *peer;
};

#pragma clang attribute pop
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

#endif
