/*
 * TCP: connections, their two ends, and why data left late.
 *
 * Each end can work out the sequence numbers of the first byte in both directions, and NAT leaves
 * those alone. So they pair the ends on one machine, and their hash pairs them across machines.
 *
 * A packet that leaves while no thread holds its socket was not sent by a write: an acknowledgement
 * or a timer let it go. The socket's state at that moment tells what had held it back.
 *
 * A packet's socket cannot be converted to a `tcp_sock` whose fields are read directly, so whatever
 * is called for a packet reads them with BPF_CORE_READ.
 */
#ifndef NT_CAPTURE_BPF_NET_TCP_H
#define NT_CAPTURE_BPF_NET_TCP_H

#include "capture/bpf/net/accept.h"

#define TCP_ENDS 16384U
#define ALL_UNSENT 0xffffffffU /* in place of a number of bytes */
#define DELAY_STEP_NS                                                                              \
    1000000U /* a long transfer reports its delay this often, not by the packet                    \
              */
#define LEAST_CORKED_NS 100000U

/* The number of a recently described socket, by the low bits of its `own_first`. */
static __u32 tcp_ends[TCP_ENDS];

/*
 * What changes with every packet, by the socket's number. One CPU often receives while another
 * sends, and they would take a shared cache line from each other each time.
 */
static __u32 tcp_arrived[PLACES + 1];  /* the sequence number that the last arrival reached */
static __u64 tcp_since_ns[PLACES + 1]; /* what leaves next has waited since then */

static __always_inline __u64 bounded_number(__u32 number)
{
    __u64 index = number;
    barrier_var(index);
    return index <= PLACES ? index : 0;
}

enum tcp_role {
    ROLE_UNKNOWN,
    ROLE_CLIENT,
    ROLE_SERVER
};

/* The protocol, and whether the addresses show that the peer is on this machine. */
static __always_inline __u64 describe_addresses(const struct sock *socket)
{
    const struct sock_common *common = &socket->__sk_common;
    if (bpf_core_field_exists(common->skc_v6_daddr) && common->skc_family == AF_INET6) {
        const __u32 *peer = common->skc_v6_daddr.in6_u.u6_addr32;
        const __u32 *own = common->skc_v6_rcv_saddr.in6_u.u6_addr32;
        bool holds_ipv4 = !peer[0] && !peer[1] && peer[2] == bpf_htonl(0xffff);
        __u32 difference =
            (peer[0] ^ own[0]) | (peer[1] ^ own[1]) | (peer[2] ^ own[2]) | (peer[3] ^ own[3]);
        if (!holds_ipv4)
            return socket_description(NT_SOCKET_TCP6, 0, false) |
                   (difference ? 0 : NT_SOCKET_LOCAL_PEER);
    }
    bool local =
        bpf_ntohl(common->skc_daddr) >> 24 == 127 || common->skc_daddr == common->skc_rcv_saddr;
    return socket_description(NT_SOCKET_TCP4, 0, false) | (local ? NT_SOCKET_LOCAL_PEER : 0);
}

/* Too short to give the sequence numbers back. */
static __always_inline __u64 connection_hash(__u32 one, __u32 other)
{
    __u64 mixed = one < other ? (__u64)one << 32 | other : (__u64)other << 32 | one;
    mixed = (mixed ^ mixed >> 32) * 0x9e3779b97f4a7c15ULL;
    mixed = (mixed ^ mixed >> 32) * 0x9e3779b97f4a7c15ULL;
    return mixed >> 16;
}

static __always_inline __u32 *tcp_end(__u32 first)
{
    barrier_var(first);
    return &tcp_ends[first % TCP_ENDS];
}

/* Describes a socket whose state is filled in, along with its other end if that is known. */
__noinline int announce_tcp(__u32 number)
{
    const struct known_socket *known = known_socket(number);
    if (!known)
        return 0;
    const struct known_tcp *own = &known->tcp;
    bool is_loopback = known->description & NT_SOCKET_LOCAL_PEER;
    /* In this order, since the two ends may share a place. */
    __u32 peer_number = *tcp_end(own->peer_first);
    *tcp_end(own->own_first) = number;
    const struct known_socket *peer = known_socket(peer_number);
    if (peer_number == number || !is_described(peer) || peer->tcp.own_first != own->peer_first ||
        peer->tcp.peer_first != own->own_first)
        peer_number = 0;
    if (describe_pair(number, peer_number) && !is_loopback)
        report(NT_EVENT_SOCKET_IDENTITY, number, connection_hash(own->own_first, own->peer_first),
               (own->written - own->own_first) | (__u64)(own->read - own->peer_first) << 32);
    return 0;
}

/* A socket at its first sight. The last `writing` and `reading` bytes are yet to be reported. */
static __noinline __u32 open_tcp(const struct sock *socket, const struct tcp_sock *tcp,
                                 enum tcp_role role, __u32 writing, __u32 reading)
{
    __u32 number = claim_socket(object_key(socket));
    struct known_socket *known = known_socket(number);
    if (!known)
        return 0;
    __u32 ports = port_pair(BPF_CORE_READ(tcp, inet_conn.icsk_inet.inet_sport),
                            socket->__sk_common.skc_dport);
    if (known->signature && (known->signature != ports || role != ROLE_UNKNOWN))
        clear_socket(number);
    if (!known->signature)
        tcp_since_ns[bounded_number(number)] = 0;
    /* Only listen sets a backlog, and a connection inherits its listener's, which may be 0. */
    bool accepted = role == ROLE_SERVER || known->description & NT_SOCKET_ACCEPTED ||
                    (role == ROLE_UNKNOWN && socket->sk_max_ack_backlog);
    known->signature = ports;
    known->description = describe_addresses(socket) | socket_description(0, ports, accepted);
    struct known_tcp *own = &known->tcp;
    /* A client counts its SYN as an acknowledged byte, and a server does not. */
    own->own_first =
        BPF_CORE_READ(tcp, snd_una) - (__u32)BPF_CORE_READ(tcp, bytes_acked) + (accepted ? 0 : 1);
    own->peer_first = BPF_CORE_READ(tcp, rcv_nxt) - (__u32)BPF_CORE_READ(tcp, bytes_received);
    if (writing == ALL_UNSENT)
        writing = BPF_CORE_READ(tcp, write_seq) - BPF_CORE_READ(tcp, snd_nxt);
    own->written = role == ROLE_UNKNOWN ? BPF_CORE_READ(tcp, write_seq) - writing : own->own_first;
    own->read = role == ROLE_UNKNOWN ? BPF_CORE_READ(tcp, copied_seq) - reading : own->peer_first;
    tcp_arrived[bounded_number(number)] = own->read;
    own->retransmitted = BPF_CORE_READ(tcp, bytes_retrans);
    announce_tcp(number);
    return number;
}

/* NULL if the trace cannot be told of the socket now. */
static __always_inline struct known_socket *know_tcp(const struct sock *socket,
                                                     const struct tcp_sock *tcp, __u32 writing,
                                                     __u32 reading, __u32 *number)
{
    *number = find_socket(object_key(socket));
    struct known_socket *known = known_socket(*number);
    /* A connection that has ended gives up its port, and may still have data to read. */
    const struct sock_common *common = &socket->__sk_common;
    __u32 ports = port_pair(bpf_htons(common->skc_num), common->skc_dport);
    if (!is_described(known) || (common->skc_num && known->signature != ports)) {
        *number = open_tcp(socket, tcp, ROLE_UNKNOWN, writing, reading);
        known = known_socket(*number);
        if (!is_described(known))
            return 0;
    }
    touch(known);
    return known;
}

/* A peer that only delays its acknowledgement can draw a retransmission, and then says so. */
static __always_inline void settle_retransmit(__u32 number, struct known_tcp *own,
                                              const struct tcp_sock *tcp)
{
    if (own->retransmit_in_doubt && own->duplicates != BPF_CORE_READ(tcp, dsack_dups)) {
        own->retransmit_in_doubt = false;
        report_delay(number, NT_DELAY_NEEDLESS, 0, 0);
    }
}

static __always_inline __u64 at_most_16_bits(__u32 bytes)
{
    return bytes < 0xffff ? bytes : 0xffff;
}

/*
 * Data has reached `end` on an accepted connection that is still at its first exchange. Sizes that
 * could be a TLS handshake's are reported, for no byte of the data is looked at.
 */
__noinline int follow_first_exchange(__u32 number, __u32 end, __u32 answer_bytes)
{
    const __u32 change_of_cipher_bytes = 6;
    const __u32 shortest_hello = 150;
    const __u32 longest_hello = 4096;
    const __u32 shortest_answer = 200;
    struct known_socket *known = known_socket(number);
    if (!known)
        return 0;
    struct known_tcp *own = &known->tcp;
    __u32 received = end - own->peer_first;
    if (!answer_bytes) {
        own->hello_bytes = received <= longest_hello ? received : 0;
    } else if (received - own->hello_bytes != change_of_cipher_bytes) {
        __u64 sizes = at_most_16_bits(received - own->hello_bytes) << NT_FLIGHT_BYTES_SHIFT |
                      at_most_16_bits(answer_bytes) << NT_ANSWER_BYTES_SHIFT;
        if (own->hello_bytes >= shortest_hello && answer_bytes >= shortest_answer)
            report(NT_EVENT_SOCKET_DELAY, number, sizes | NT_DELAY_SECOND_FLIGHT, 0);
        own->hello_bytes = 0;
    }
    return 0;
}

static __always_inline int on_tcp_arrival(const struct sock *socket, const struct tcp_sock *tcp,
                                          __u32 end)
{
    __u32 number;
    struct known_socket *known = know_tcp(socket, tcp, 0, 0, &number);
    __u32 *arrived = &tcp_arrived[bounded_number(number)];
    /* The kernel also signals data that it has signalled before. */
    if (!known || *arrived == end)
        return 0;
    struct known_tcp *own = &known->tcp;
    if (own->hello_bytes ||
        (*arrived == own->peer_first && known->description & NT_SOCKET_ACCEPTED))
        follow_first_exchange(number, end, BPF_CORE_READ(tcp, write_seq) - own->own_first);
    *arrived = end;
    settle_retransmit(number, own, tcp);
    return report_use(NT_EVENT_SOCKET_ARRIVE, number, 0);
}

/*
 * Data that ends a handshake, as with TCP_DEFER_ACCEPT, does not pass TCP's own tracepoint. It is
 * acknowledged at once.
 */
static __always_inline int on_tcp_acknowledgement(const struct sock *socket,
                                                  const struct tcp_sock *tcp)
{
    bool may_be_unseen = socket->__sk_common.skc_state == TCP_ESTABLISHED &&
                         BPF_CORE_READ(tcp, data_segs_in) == 1 &&
                         BPF_CORE_READ(tcp, rcv_nxt) != BPF_CORE_READ(tcp, copied_seq);
    return may_be_unseen ? on_tcp_arrival(socket, tcp, BPF_CORE_READ(tcp, rcv_nxt)) : 0;
}

static __always_inline int on_tcp_read(const struct sock *socket, const struct tcp_sock *tcp,
                                       __u32 bytes)
{
    __u32 number;
    return know_tcp(socket, tcp, 0, bytes, &number)
               ? report_use(NT_EVENT_SOCKET_READ, number, bytes)
               : 0;
}

static __always_inline int on_tcp_write(const struct sock *socket, const struct tcp_sock *tcp,
                                        __u32 bytes)
{
    __u32 number;
    struct known_socket *known = know_tcp(socket, tcp, bytes, 0, &number);
    if (!known)
        return 0;
    __u32 unsent = tcp->write_seq - tcp->snd_nxt;
    if (unsent && unsent <= bytes) {
        tcp_since_ns[bounded_number(number)] = bpf_ktime_get_ns();
        known->tcp.held =
            (tcp->snd_una == tcp->snd_nxt ? HELD_WITH_NONE_IN_FLIGHT : 0) |
            (BPF_CORE_READ_BITFIELD_PROBED(tcp, nonagle) & TCP_NAGLE_CORK ? HELD_BY_CORK : 0);
    }
    return report_use(NT_EVENT_SOCKET_WRITE, number, bytes);
}

static __always_inline __u32 reason_for_holding(const struct known_tcp *own,
                                                const struct tcp_sock *tcp, __u32 bytes)
{
    if (BPF_CORE_READ_BITFIELD_PROBED(tcp, chrono_type) == TCP_CHRONO_RWND_LIMITED)
        return NT_DELAY_ZERO_WINDOW;
    __u32 options = BPF_CORE_READ_BITFIELD_PROBED(tcp, nonagle);
    if (bytes >= BPF_CORE_READ(tcp, mss_cache))
        return NT_DELAY_CONGESTION;
    if (options & TCP_NAGLE_CORK)
        return NT_DELAY_CORK;
    /* Nagle holds a small packet until the last small one is acknowledged, as it now is. */
    bool follows_small_one = BPF_CORE_READ(tcp, snd_sml) == BPF_CORE_READ(tcp, snd_nxt) &&
                             BPF_CORE_READ(tcp, snd_una) == BPF_CORE_READ(tcp, snd_nxt);
    return follows_small_one && !(options & TCP_NAGLE_OFF) &&
                   !(own->held & HELD_WITH_NONE_IN_FLIGHT)
               ? NT_DELAY_NAGLE
               : NT_DELAY_CONGESTION;
}

/* A packet with data is leaving, and `snd_nxt` does not count it yet. */
static __always_inline int on_tcp_packet(const struct sock *socket, const struct tcp_sock *tcp,
                                         __u32 bytes, bool shows_writes)
{
    __u32 number;
    struct known_socket *known = know_tcp(socket, tcp, ALL_UNSENT, 0, &number);
    if (!known)
        return 0;
    struct known_tcp *own = &known->tcp;
    __u64 *since_ns = &tcp_since_ns[bounded_number(number)];
    __u64 now_ns = BPF_CORE_READ(tcp, tcp_clock_cache);
    __u32 retransmitted = BPF_CORE_READ(tcp, bytes_retrans);
    if (own->retransmitted != retransmitted) {
        settle_retransmit(number, own, tcp);
        own->retransmitted = retransmitted;
        own->duplicates = BPF_CORE_READ(tcp, dsack_dups);
        own->retransmit_in_doubt = true;
        report_delay(number, NT_DELAY_RETRANSMIT, *since_ns, now_ns);
    } else if (!socket->sk_lock.owned) {
        /* A packet passes here for each device that it crosses, such as a VLAN and its port. */
        __u32 end = BPF_CORE_READ(tcp, snd_nxt) + bytes;
        __s32 left = BPF_CORE_READ(tcp, write_seq) - end;
        if (left < 0 || end == own->sent || (left && now_ns < *since_ns + DELAY_STEP_NS))
            return 0;
        own->sent = end;
        report_delay(number, reason_for_holding(own, tcp, bytes), *since_ns, now_ns);
    } else if (shows_writes) {
        __u32 written = BPF_CORE_READ(tcp, write_seq) - own->written;
        if (written)
            report_use(NT_EVENT_SOCKET_WRITE, number, written);
        own->written += written;
    } else if (own->held & HELD_BY_CORK && now_ns > *since_ns + LEAST_CORKED_NS) {
        report_delay(number, NT_DELAY_UNCORKED, *since_ns, now_ns);
    }
    if (own->held & HELD_BY_CORK)
        own->held &= ~HELD_BY_CORK;
    *since_ns = now_ns;
    return 0;
}

/* Where reads have no probe of their own: some data may have been copied to the reader. */
static __always_inline int on_tcp_copy(const struct sock *socket, const struct tcp_sock *tcp)
{
    __u32 number;
    struct known_socket *known = know_tcp(socket, tcp, 0, 0, &number);
    if (!known || known->tcp.read == tcp->copied_seq)
        return 0;
    report_use(NT_EVENT_SOCKET_READ, number, tcp->copied_seq - known->tcp.read);
    known->tcp.read = tcp->copied_seq;
    return 0;
}

/* It has no port yet, so it is described only when its handshake is over. */
static __always_inline void begin_connecting(const struct sock *socket)
{
    __u32 number = claim_socket(object_key(socket));
    clear_socket(number);
    struct known_socket *known = known_socket(number);
    if (known)
        known->tcp.born_ns = bpf_ktime_get_ns();
}

static __always_inline void end_handshake(const struct sock *socket, const struct tcp_sock *tcp,
                                          enum tcp_role role)
{
    __u32 number = open_tcp(socket, tcp, role, 0, 0);
    struct known_socket *known = known_socket(number);
    if (!is_described(known))
        return;
    __u64 began_ns = known->tcp.born_ns;
    known->tcp.born_ns = bpf_ktime_get_ns();
    if (role == ROLE_SERVER)
        report_knock(number, known);
    else if (began_ns)
        report_delay(number, tcp->total_retrans ? NT_DELAY_SYN_RETRANSMIT : NT_DELAY_CONNECT,
                     began_ns, known->tcp.born_ns);
}

static __always_inline int on_tcp_state(const struct sock *socket, const struct tcp_sock *tcp,
                                        int before, int after)
{
    if (after == TCP_SYN_SENT)
        begin_connecting(socket);
    else if (before == TCP_SYN_SENT)
        end_handshake(socket, tcp, ROLE_CLIENT);
    else if (before == TCP_SYN_RECV && after == TCP_ESTABLISHED)
        end_handshake(socket, tcp, ROLE_SERVER);
    else if (before == TCP_LISTEN && after == TCP_CLOSE)
        on_listener(socket, true);
    return 0;
}

static __always_inline int on_tcp_destroyed(const struct sock *socket, const struct tcp_sock *tcp)
{
    __u32 number = find_socket(object_key(socket));
    struct known_socket *known = known_socket(number);
    if (!known)
        return 0;
    if (is_described(known))
        settle_retransmit(number, &known->tcp, tcp);
    clear_socket(number);
    set_key(number, 0);
    return 0;
}

#endif
