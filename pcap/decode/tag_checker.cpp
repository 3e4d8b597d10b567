#include "pcap/decode/tag_checker.hpp"

namespace sluice::pcap {

TagChecker::TagChecker(std::span<const security::LinkSecrets> links) {
  for (const security::LinkSecrets& link : links) {
    directions_[{link.local.port, link.receive_connection}].secret = link.receive;
    directions_[{link.peer.port, link.send_connection}].secret = link.send;
  }
}

TagCheck TagChecker::open(const Socket& receiver, MutableBytes packet) {
  const auto header = load<wire::Header>(packet.data());
  const auto found = directions_.find({receiver.port, uint32_t{header.connection}});
  if (found == directions_.end()) return TagCheck::kNoKey;
  Direction& direction = found->second;
  const uint64_t epoch = header.number >> security::Epochs().shift;
  if (!direction.key || direction.epoch != epoch) {
    direction.key = std::make_unique<security::Gcm>(security::epoch_key(direction.secret, epoch));
    direction.epoch = epoch;
  }
  return security::open_packet(*direction.key, packet) ? TagCheck::kGood : TagCheck::kBad;
}

}  // namespace sluice::pcap
