/*
 * The programs on sockets; net/ has what they do. Linux 6.3 has tracepoints for arrivals, reads and
 * writes. Before it the same come from function probes, or failing those, for TCP alone, from TCP's
 * and the network devices' tracepoints.
 */
#ifndef NT_CAPTURE_BPF_SOCKETS_H
#define NT_CAPTURE_BPF_SOCKETS_H

#include "capture/bpf/net/tcp.h"
#include "capture/bpf/net/udp.h"
#include "capture/bpf/net/unix.h"

static __always_inline bool is_udp(const struct sock *socket)
{
    return socket->sk_type == SOCK_DGRAM && socket->sk_protocol == IPPROTO_UDP;
}

static __always_inline int on_read(struct sock *socket, int bytes, int flags)
{
    if (!socket || bytes <= 0 || flags & (MSG_PEEK | MSG_ERRQUEUE))
        return 0;
    if (socket->__sk_common.skc_family == AF_UNIX)
        return on_unix_use(socket, NT_EVENT_SOCKET_READ, bytes);
    const struct tcp_sock *tcp = bpf_skc_to_tcp_sock(socket);
    if (tcp)
        return on_tcp_read(socket, tcp, bytes);
    return is_udp(socket) ? on_udp_read(socket, bytes) : 0;
}

/* A UDP write is seen as its packet, which alone says whom it is for. */
static __always_inline int on_write(struct sock *socket, int bytes)
{
    if (!socket || bytes <= 0)
        return 0;
    if (socket->__sk_common.skc_family == AF_UNIX)
        return on_unix_use(socket, NT_EVENT_SOCKET_WRITE, bytes);
    const struct tcp_sock *tcp = bpf_skc_to_tcp_sock(socket);
    return tcp ? on_tcp_write(socket, tcp, bytes) : 0;
}

static __always_inline int on_readable(struct sock *socket)
{
    if (!socket)
        return 0;
    bool listens = socket->__sk_common.skc_state == TCP_LISTEN;
    if (socket->__sk_common.skc_family == AF_UNIX)
        return listens ? 0 : on_unix_use(socket, NT_EVENT_SOCKET_ARRIVE, 0);
    const struct tcp_sock *tcp = bpf_skc_to_tcp_sock(socket);
    if (!tcp)
        return is_udp(socket) ? on_udp_arrival(socket) : 0;
    if (listens)
        return on_listener(socket, false);
    /* A FIN takes a sequence number, but is no data. */
    __u32 end = tcp->rcv_nxt - (socket->sk_shutdown & RCV_SHUTDOWN);
    return (__s32)(end - tcp->copied_seq) > 0 ? on_tcp_arrival(socket, tcp, end) : 0;
}

/* `alone` is for kernels with no probes on sockets, where packets must show writes too. */
static __always_inline int on_packet(const struct sk_buff *packet, bool alone)
{
    struct sock *socket = packet->sk;
    /* A packet that came in, as from a container, was seen when it first went out. */
    if (!socket || packet->skb_iif)
        return 0;
    /* These have only the common part of a socket. */
    __u8 state = socket->__sk_common.skc_state;
    if (state == TCP_TIME_WAIT || state == TCP_NEW_SYN_RECV)
        return 0;
    if (socket->sk_type != SOCK_STREAM || socket->sk_protocol != IPPROTO_TCP)
        return !alone && is_udp(socket) ? on_udp_packet(socket, packet) : 0;
    /* TCP keeps its data in pages, so a packet with none is a bare acknowledgement. */
    __u32 bytes = packet->data_len;
    const struct tcp_sock *tcp = (const struct tcp_sock *)socket;
    if (!bytes)
        return alone ? on_tcp_acknowledgement(socket, tcp) : 0;
    return state != TCP_SYN_SENT ? on_tcp_packet(socket, tcp, bytes, alone) : 0;
}

/* Fires for each segment that an established connection receives, with `data` at its header. */
static __always_inline int on_segment(const struct sock *socket, const struct tcp_sock *tcp,
                                      const struct sk_buff *packet)
{
    struct tcp_header header;
    if (bpf_probe_read_kernel(&header, sizeof header, packet->data))
        return 0;
    __u32 start = bpf_ntohl(header.sequence);
    __u32 bytes = packet->len - (header.words >> 4) * 4;
    bool brings_next_byte = tcp->rcv_nxt - start < bytes;
    return brings_next_byte ? on_tcp_arrival(socket, tcp, start + bytes) : 0;
}

static __always_inline int on_datagram_dropped(const struct sock *socket)
{
    const struct sock_common *common = &socket->__sk_common;
    report(NT_EVENT_SOCKET_OVERFLOW, common->skc_num,
           common->skc_family == AF_INET6 ? NT_SOCKET_UDP6 : NT_SOCKET_UDP4, 0);
    return 0;
}

#define SOCKET_PROBE(name, section, action)                                                        \
    SEC(section)                                                                                   \
    int nt_##name(__u64 *arguments)                                                                \
    {                                                                                              \
        return action;                                                                             \
    }
#define TCP_PROBE(name, section, action)                                                           \
    SEC(section)                                                                                   \
    int nt_##name(__u64 *arguments)                                                                \
    {                                                                                              \
        const struct tcp_sock *tcp = bpf_skc_to_tcp_sock(SOCK);                                    \
        return tcp ? (action) : 0;                                                                 \
    }
#define SOCK ((struct sock *)arguments[0])
#define SOCK_OF_SOCKET (((struct socket *)arguments[0])->sk)
#define PACKET ((const struct sk_buff *)arguments[0])

SOCKET_PROBE(socket_ready, "tp_btf/sk_data_ready", on_readable(SOCK))
SOCKET_PROBE(socket_read, "tp_btf/sock_recv_length", on_read(SOCK, arguments[1], arguments[2]))
SOCKET_PROBE(socket_write, "tp_btf/sock_send_length", on_write(SOCK, arguments[1]))

SOCKET_PROBE(readable, "fentry/sock_def_readable", on_readable(SOCK))
SOCKET_PROBE(inet_read, "fexit/inet_recvmsg", on_read(SOCK_OF_SOCKET, arguments[4], arguments[3]))
SOCKET_PROBE(inet6_read, "fexit/inet6_recvmsg", on_read(SOCK_OF_SOCKET, arguments[4], arguments[3]))
SOCKET_PROBE(unix_read, "fexit/unix_stream_recvmsg",
             on_read(SOCK_OF_SOCKET, arguments[4], arguments[3]))
SOCKET_PROBE(tcp_write, "fexit/tcp_sendmsg", on_write(SOCK, arguments[3]))
SOCKET_PROBE(tcp_write_page, "fexit/tcp_sendpage", on_write(SOCK, arguments[5]))
SOCKET_PROBE(unix_write, "fexit/unix_stream_sendmsg", on_write(SOCK_OF_SOCKET, arguments[3]))
SOCKET_PROBE(unix_write_page, "fexit/unix_stream_sendpage", on_write(SOCK_OF_SOCKET, arguments[5]))

TCP_PROBE(tcp_segment, "tp_btf/tcp_probe", on_segment(SOCK, tcp, (void *)arguments[1]))
TCP_PROBE(tcp_copied, "tp_btf/tcp_rcv_space_adjust", on_tcp_copy(SOCK, tcp))
SOCKET_PROBE(tcp_sent, "tp_btf/net_dev_queue", on_packet(PACKET, true))

SOCKET_PROBE(packet_sent, "tp_btf/net_dev_queue", on_packet(PACKET, false))
SOCKET_PROBE(packet_consumed, "tp_btf/consume_skb", on_packet_freed(PACKET))
SOCKET_PROBE(packet_dropped, "tp_btf/kfree_skb", on_packet_freed(PACKET))
SOCKET_PROBE(udp_dropped, "tp_btf/udp_fail_queue_rcv_skb",
             on_datagram_dropped((void *)arguments[1]))
SOCKET_PROBE(tcp_synack, "tp_btf/tcp_retransmit_synack",
             on_handshake_repeated((void *)arguments[1]))
TCP_PROBE(tcp_state, "tp_btf/inet_sock_set_state",
          on_tcp_state(SOCK, tcp, arguments[1], arguments[2]))
TCP_PROBE(tcp_destroyed, "tp_btf/tcp_destroy_sock", on_tcp_destroyed(SOCK, tcp))

#endif
