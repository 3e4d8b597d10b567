// Runs in the kernel on each frame that arrives. It takes the datagrams for Sluice's ports, and no others.
#include <linux/bpf.h>
#include <linux/if_ether.h>
#include <linux/in.h>
#include <linux/ip.h>
#include <linux/udp.h>
// After the kernel's types, which they use.
#include <bpf/bpf_endian.h>
#include <bpf/bpf_helpers.h>

// The socket of each queue. DPDK looks for this name.
struct {
  __uint(type, BPF_MAP_TYPE_XSKMAP);
  __uint(max_entries, 1024);
  __type(key, __u32);
  __type(value, __u32);
} xsks_map SEC(".maps");

// For each UDP port, the address on which Sluice has it, or 0. Both are in host byte order.
struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(max_entries, 65536);
  __type(key, __u32);
  __type(value, __u32);
} ports SEC(".maps");

// NOLINTBEGIN(performance-no-int-to-ptr): the kernel gives a frame's bounds as integers
SEC("xdp")
int sluice_filter(struct xdp_md* frame) {
  const void* end = (void*)(long)frame->data_end;
  const __be16* type = (void*)(long)frame->data + ETH_ALEN + ETH_ALEN;
  if ((const void*)(type + 2) > end) return XDP_PASS;
  // A tag for VLAN 0 only carries a priority.
  if (type[0] == bpf_htons(ETH_P_8021Q) && (type[1] & bpf_htons(0xfff)) == 0) type += 2;

  const struct iphdr* ip = (const void*)(type + 1);
  const struct udphdr* udp = (const void*)(ip + 1);
  if ((const void*)(udp + 1) > end || *type != bpf_htons(ETH_P_IP)) return XDP_PASS;
  // Sluice sends no IP options and no fragments.
  if (ip->ihl != 5 || (ip->frag_off & bpf_htons(0x3fff)) != 0 || ip->protocol != IPPROTO_UDP) return XDP_PASS;

  const __u32 port = bpf_ntohs(udp->dest);
  const __u32* address = bpf_map_lookup_elem(&ports, &port);
  if (!address || *address == 0 || *address != bpf_ntohl(ip->daddr)) return XDP_PASS;
  return (int)bpf_redirect_map(&xsks_map, frame->rx_queue_index, XDP_PASS);
}
// NOLINTEND(performance-no-int-to-ptr)
