#include "mpi_adapter/libfabric/info.hpp"

#include <rdma/fi_errno.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <limits>

#include "mpi_adapter/libfabric/domain.hpp"
#include "mpi_adapter/libfabric/memory_region.hpp"
#include "mpi_adapter/mpich/tags.hpp"
#include "stack/message/operation.hpp"
#include "stack/wire/address.hpp"

namespace sluice::ofi {
namespace {

// FI_MR_BASIC and FI_MR_SCALABLE, whose names make libfabric 2 warn.
constexpr int kBasicMode = 1;
constexpr int kScalableMode = 2;

constexpr uint64_t kReach = FI_LOCAL_COMM | FI_REMOTE_COMM;
constexpr uint64_t kMessages = FI_MSG | FI_TAGGED;
constexpr uint64_t kMessageWays = FI_SEND | FI_RECV;
constexpr uint64_t kOneSided = FI_RMA | FI_ATOMIC;
constexpr uint64_t kOneSidedWays = FI_READ | FI_WRITE | FI_REMOTE_READ | FI_REMOTE_WRITE;
constexpr uint64_t kSendCaps = kMessages | kOneSided | FI_SEND | FI_READ | FI_WRITE;
constexpr uint64_t kReceiveCaps = kMessages | kOneSided | FI_RECV | FI_REMOTE_READ | FI_REMOTE_WRITE |
                                  FI_DIRECTED_RECV | FI_MULTI_RECV | FI_SOURCE;
constexpr uint64_t kCaps = kSendCaps | kReceiveCaps | kReach;
constexpr uint64_t kSendFlags = FI_COMPLETION | FI_INJECT | FI_INJECT_COMPLETE | FI_TRANSMIT_COMPLETE |
                                FI_DELIVERY_COMPLETE | FI_MATCH_COMPLETE;
// Messages keep their order, and so do one-sided operations. Either may overtake the other.
constexpr uint64_t kOrder = FI_ORDER_SAS | FI_ORDER_RAR | FI_ORDER_RAW | FI_ORDER_WAR | FI_ORDER_WAW |
                            FI_ORDER_RMA_RAR | FI_ORDER_RMA_RAW | FI_ORDER_RMA_WAR | FI_ORDER_RMA_WAW |
                            FI_ORDER_ATOMIC_RAR | FI_ORDER_ATOMIC_RAW | FI_ORDER_ATOMIC_WAR |
                            FI_ORDER_ATOMIC_WAW;
constexpr uint64_t kAllTagBits = 0xaaaa'aaaa'aaaa'aaaa;  // libfabric's way to say 64 fields of one bit
constexpr size_t kMaxMessage = std::numeric_limits<ssize_t>::max();
constexpr size_t kDataSize = sizeof(Envelope::data);
// Queues grow on demand. These are the figures for callers that size their own pools by ours.
constexpr size_t kQueueSize = 65536;
constexpr size_t kObjectCount = 1024;

bool within(uint64_t wanted, uint64_t offered) { return (wanted & ~offered) == 0; }

bool names_us(const char* name) { return name == nullptr || std::strcmp(name, kProviderName) == 0; }

bool satisfies(const fi_tx_attr& hint) {
  return within(hint.caps, kCaps) && within(hint.op_flags, kSendFlags) && within(hint.msg_order, kOrder) &&
         hint.comp_order == 0 && hint.inject_size <= kEagerLimit && hint.iov_limit <= 1 &&
         hint.rma_iov_limit <= 1;
}

bool satisfies(const fi_rx_attr& hint) {
  return within(hint.caps, kCaps) && within(hint.op_flags, FI_COMPLETION | FI_MULTI_RECV) &&
         within(hint.msg_order, kOrder) && hint.comp_order == 0 && hint.iov_limit <= 1;
}

bool satisfies(const fi_ep_attr& hint) {
  return (hint.type == FI_EP_UNSPEC || hint.type == FI_EP_RDM) && hint.protocol == FI_PROTO_UNSPEC &&
         hint.max_msg_size <= kMaxMessage && hint.tx_ctx_cnt <= 1 && hint.rx_ctx_cnt <= 1 &&
         hint.auth_key_size == 0;
}

bool satisfies(const fi_domain_attr& hint) {
  return names_us(hint.name) && within(hint.caps, kReach) && hint.cq_data_size <= kDataSize &&
         hint.max_ep_tx_ctx <= 1 && hint.max_ep_rx_ctx <= 1 && hint.max_ep_stx_ctx == 0 &&
         hint.max_ep_srx_ctx == 0 && hint.mr_iov_limit <= 1 && hint.auth_key_size == 0;
}

bool satisfies(const fi_fabric_attr& hint) { return names_us(hint.name); }

// An endpoint's address is made when it opens. Until then all zeros stand for it, as 0.0.0.0:0 does for a
// socket.
bool takes_any_source(const fi_info& hints) {
  constexpr wire::AddressBytes kAny{};
  return hints.src_addr == nullptr ||
         (hints.src_addrlen == kAny.size() && std::memcmp(hints.src_addr, kAny.data(), kAny.size()) == 0);
}

// The memory mode to answer with if the caller can have one-sided operations, or else 0. Before version 1.5
// the mode was an enum, in which kBasicMode means what our three bits do and 0 leaves the choice to us.
int one_sided_mode(uint32_t version, const fi_info* hints) {
  const int wanted = hints != nullptr && hints->domain_attr != nullptr ? hints->domain_attr->mr_mode : 0;
  if (version < kFirstModernApi) return wanted == 0 || (wanted & kBasicMode) != 0 ? kBasicMode : 0;
  if (hints == nullptr || (wanted & kMemoryMode) == kMemoryMode) return kMemoryMode;
  return wanted & kBasicMode;
}

// Bits that do not matter to messages are cleared. The two old modes never are.
int message_mode(uint32_t version, int one_sided) {
  if (one_sided == kBasicMode) return kBasicMode;
  return version < kFirstModernApi ? kScalableMode : 0;
}

bool satisfies(const fi_info& hints, bool one_sided) {
  if ((hints.caps & kOneSided) != 0 && !one_sided) return false;
  const auto part = [](const auto* hint) { return hint == nullptr || satisfies(*hint); };
  return within(hints.caps, kCaps) && hints.addr_format == FI_FORMAT_UNSPEC && takes_any_source(hints) &&
         hints.dest_addr == nullptr && part(hints.tx_attr) && part(hints.rx_attr) && part(hints.ep_attr) &&
         part(hints.domain_attr) && part(hints.fabric_attr);
}

void describe_endpoint(fi_info& info) {
  info.caps = kCaps;
  info.src_addr = std::calloc(1, wire::kAddressSize);
  info.src_addrlen = wire::kAddressSize;
  *info.tx_attr = {.caps = kSendCaps,
                   .msg_order = kOrder,
                   .inject_size = kEagerLimit,
                   .size = kQueueSize,
                   .iov_limit = 1,
                   .rma_iov_limit = 1};
  *info.rx_attr = {.caps = kReceiveCaps, .msg_order = kOrder, .size = kQueueSize, .iov_limit = 1};
  *info.ep_attr = {.type = FI_EP_RDM,
                   .max_msg_size = kMaxMessage,
                   .max_order_raw_size = kMaxMessage,
                   .max_order_war_size = kMaxMessage,
                   .max_order_waw_size = kMaxMessage,
                   .mem_tag_format = kAllTagBits,
                   .tx_ctx_cnt = 1,
                   .rx_ctx_cnt = 1};
}

void describe_domain(fi_info& info) {
  *info.domain_attr = {.name = strdup(kProviderName),
                       .threading = FI_THREAD_SAFE,
                       .control_progress = FI_PROGRESS_AUTO,
                       .data_progress = FI_PROGRESS_AUTO,
                       .resource_mgmt = FI_RM_ENABLED,
                       .mr_key_size = sizeof(Access::key),
                       .cq_data_size = kDataSize,
                       .cq_cnt = kObjectCount,
                       .ep_cnt = kObjectCount,
                       .tx_ctx_cnt = kObjectCount,
                       .rx_ctx_cnt = kObjectCount,
                       .max_ep_tx_ctx = 1,
                       .max_ep_rx_ctx = 1,
                       .cntr_cnt = kObjectCount,
                       .mr_iov_limit = 1,
                       .caps = kReach,
                       .mr_cnt = kQueueSize};
  info.fabric_attr->name = strdup(kProviderName);
}

// A caller gets only the kinds of transfer that it names, both ways unless it names one.
uint64_t caps_for(const fi_info& hints, bool one_sided) {
  uint64_t caps = hints.caps | kReach;
  if (hints.caps == 0) caps = one_sided ? kCaps : kCaps & ~(kOneSided | kOneSidedWays);
  if ((caps & (kMessages | kOneSided)) == 0) caps |= kMessages;
  if ((caps & kMessages) != 0 && (caps & kMessageWays) == 0) caps |= kMessageWays;
  if ((caps & kOneSided) != 0 && (caps & kOneSidedWays) == 0) caps |= kOneSidedWays;
  return caps;
}

// Where any choice suits us, callers expect to get their own back.
void echo_choices(const fi_info& hints, bool one_sided, fi_info& info) {
  info.caps = caps_for(hints, one_sided);
  info.tx_attr->caps &= info.caps;
  info.rx_attr->caps &= info.caps;
  if (const fi_tx_attr* hint = hints.tx_attr) {
    info.tx_attr->op_flags = hint->op_flags;
    info.tx_attr->size = std::max(hint->size, kQueueSize);
  }
  if (const fi_rx_attr* hint = hints.rx_attr) {
    info.rx_attr->op_flags = hint->op_flags;
    info.rx_attr->size = std::max(hint->size, kQueueSize);
  }
  if (const fi_domain_attr* hint = hints.domain_attr) {
    if (hint->threading != FI_THREAD_UNSPEC) info.domain_attr->threading = hint->threading;
    if (hint->control_progress != FI_PROGRESS_UNSPEC)
      info.domain_attr->control_progress = hint->control_progress;
    if (hint->data_progress != FI_PROGRESS_UNSPEC) info.domain_attr->data_progress = hint->data_progress;
    info.domain_attr->av_type = hint->av_type;
  }
}

}  // namespace

int get_info(uint32_t version, const char* node, const char* service, uint64_t flags, const fi_info* hints,
             fi_info** result) {
  // An address holds a secret, so none can be made from a host name. For the same reason nobody could
  // reach us by a local service name, so we take any.
  if (node != nullptr || (service != nullptr && (flags & FI_SOURCE) == 0)) return -FI_ENODATA;
  const int mode = one_sided_mode(version, hints);
  if (hints != nullptr && !satisfies(*hints, mode != 0)) return -FI_ENODATA;

  if (hints != nullptr && hints->ep_attr != nullptr) mpich::note_tag_format(hints->ep_attr->mem_tag_format);

  fi_info* info = fi_allocinfo();
  if (info == nullptr) return -FI_ENOMEM;
  describe_endpoint(*info);
  describe_domain(*info);
  if (info->src_addr == nullptr || info->domain_attr->name == nullptr || info->fabric_attr->name == nullptr) {
    fi_freeinfo(info);
    return -FI_ENOMEM;
  }
  if (hints != nullptr) echo_choices(*hints, mode != 0, *info);
  info->domain_attr->mr_mode = (info->caps & kOneSided) != 0 ? mode : message_mode(version, mode);
  *result = info;
  return 0;
}

}  // namespace sluice::ofi
