// Runs in the kernel on each frame that arrives. It takes the datagrams for Sluice's ports, and no others.
#include <linux/bpf.h>
#include <linux/if_ether.h>
#include <linux/in.h>
#include <linux/ip.h>
#include <linux/ipv6.h>
#include <linux/udp.h>
// After the kernel's types, which they use.
#include <bpf/bpf_endian.h>
#include <bpf/bpf_helpers.h>

// The socket of each queue.
struct {
  __uint(type, BPF_MAP_TYPE_XSKMAP);
  __uint(max_entries, 1024);
  __type(key, __u32);
  __type(value, __u32);
} sockets SEC(".maps");

// For each UDP port, whether Sluice has it. The key is in host byte order.
struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(max_entries, 65536);
  __type(key, __u32);
  __type(value, __u32);
} ports SEC(".maps");

// The address on which it has them, as IPv6 has it on the wire. One of IPv4 is mapped.
struct Address {
  __be32 words[4];
};
struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(max_entries, 1);
  __type(key, __u32);
  __type(value, struct Address);
} address SEC(".maps");

static __always_inline int is_ours(struct Address to, __u32 port) {
  const __u32 first = 0;
  const __u32* is_taken = bpf_map_lookup_elem(&ports, &port);
  const struct Address* own = bpf_map_lookup_elem(&address, &first);
  return is_taken && *is_taken && own && to.words[0] == own->words[0] && to.words[1] == own->words[1] &&
         to.words[2] == own->words[2] && to.words[3] == own->words[3];
}

// Sluice sends no IP options, extension headers or fragments.
static __always_inline int is_our_ipv4(const struct iphdr* ip, const void* end) {
  const struct udphdr* udp = (const void*)(ip + 1);
  if ((const void*)(udp + 1) > end) return 0;
  return ip->ihl == 5 && (ip->frag_off & bpf_htons(0x3fff)) == 0 && ip->protocol == IPPROTO_UDP &&
         is_ours((struct Address){{0, 0, bpf_htonl(0xffff), ip->daddr}}, bpf_ntohs(udp->dest));
}

static __always_inline int is_our_ipv6(const struct ipv6hdr* ip, const void* end) {
  const struct udphdr* udp = (const void*)(ip + 1);
  if ((const void*)(udp + 1) > end) return 0;
  return ip->nexthdr == IPPROTO_UDP && is_ours(*(const struct Address*)&ip->daddr, bpf_ntohs(udp->dest));
}

// NOLINTBEGIN(performance-no-int-to-ptr): the kernel gives a frame's bounds as integers
SEC("xdp")
int sluice_filter(struct xdp_md* frame) {
  const void* end = (void*)(long)frame->data_end;
  const __be16* type = (void*)(long)frame->data + ETH_ALEN + ETH_ALEN;
  if ((const void*)(type + 2) > end) return XDP_PASS;
  // A tag for VLAN 0 only carries a priority.
  if (type[0] == bpf_htons(ETH_P_8021Q) && (type[1] & bpf_htons(0xfff)) == 0) type += 2;

  if ((const void*)(type + 1) > end) return XDP_PASS;
  const void* ip = type + 1;
  if (*type == bpf_htons(ETH_P_IP) ? is_our_ipv4(ip, end)
                                   : *type == bpf_htons(ETH_P_IPV6) && is_our_ipv6(ip, end))
    return (int)bpf_redirect_map(&sockets, frame->rx_queue_index, XDP_PASS);
  return XDP_PASS;
}
// NOLINTEND(performance-no-int-to-ptr)
