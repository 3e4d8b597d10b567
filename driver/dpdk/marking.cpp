#include "driver/dpdk/marking.hpp"

#include <rte_ether.h>
#include <rte_ip.h>
#include <rte_udp.h>

namespace sluice::dpdk {
namespace {

constexpr uint16_t kVlanIdMask = 0xfff;
constexpr int kPriorityShift = 13;

bool has_type(const rte_mbuf* frame, uint16_t type, size_t header_size) {
  return frame->data_len >= sizeof(rte_ether_hdr) + header_size &&
         rte_pktmbuf_mtod(frame, const rte_ether_hdr*)->ether_type == rte_cpu_to_be_16(type);
}

template <class Ip>
void ask_for_udp_checksum(rte_mbuf* frame, Ip* ip, uint64_t version_flag,
                          uint16_t (*pseudo_header_sum)(const Ip*, uint64_t)) {
  frame->ol_flags |= version_flag | RTE_MBUF_F_TX_UDP_CKSUM;
  frame->l2_len = sizeof(rte_ether_hdr);
  frame->l3_len = sizeof *ip;
  reinterpret_cast<rte_udp_hdr*>(ip + 1)->dgram_cksum = pseudo_header_sum(ip, frame->ol_flags);
}

}  // namespace

void Marking::apply(rte_mbuf* frame) const {
  if (has_type(frame, RTE_ETHER_TYPE_IPV4, sizeof(rte_ipv4_hdr) + sizeof(rte_udp_hdr))) {
    auto* ip = rte_pktmbuf_mtod_offset(frame, rte_ipv4_hdr*, sizeof(rte_ether_hdr));
    if (traffic_class.dscp != 0) {
      ip->type_of_service = traffic_class.type_of_service() | (ip->type_of_service & kEcnField);
      ip->hdr_checksum = 0;
      ip->hdr_checksum = rte_ipv4_cksum(ip);
    }
    if (udp_checksums && ip->next_proto_id == IPPROTO_UDP)
      ask_for_udp_checksum(frame, ip, RTE_MBUF_F_TX_IPV4, rte_ipv4_phdr_cksum);
  } else if (has_type(frame, RTE_ETHER_TYPE_IPV6, sizeof(rte_ipv6_hdr) + sizeof(rte_udp_hdr))) {
    auto* ip = rte_pktmbuf_mtod_offset(frame, rte_ipv6_hdr*, sizeof(rte_ether_hdr));
    ip->vtc_flow |= rte_cpu_to_be_32(uint32_t{traffic_class.type_of_service()} << RTE_IPV6_HDR_TC_SHIFT);
    if (udp_checksums && ip->proto == IPPROTO_UDP)
      ask_for_udp_checksum(frame, ip, RTE_MBUF_F_TX_IPV6, rte_ipv6_phdr_cksum);
  }
  frame->vlan_tci = traffic_class.priority << kPriorityShift | vlan;
  if (frame->vlan_tci != 0 && rte_vlan_insert(&frame) == 0) frame->l2_len = RTE_ETHER_HDR_LEN + RTE_VLAN_HLEN;
}

bool Marking::untag(rte_mbuf* frame) const {
  if (has_type(frame, RTE_ETHER_TYPE_VLAN, sizeof(rte_vlan_hdr))) rte_vlan_strip(frame);
  const bool tagged = (frame->ol_flags & RTE_MBUF_F_RX_VLAN_STRIPPED) != 0;
  return (tagged ? frame->vlan_tci & kVlanIdMask : 0) == vlan || takes_any_tag;
}

}  // namespace sluice::dpdk
