#pragma once

#include <map>
#include <memory>

#include "pcap/decode/socket.hpp"
#include "stack/security/link_secrets.hpp"

namespace sluice::pcap {

enum class TagCheck : uint8_t { kUnchecked, kNoKey, kGood, kBad };

// Opens packets with a key log. Unlike a receiver it takes any epoch, since a capture may start anywhere.
class TagChecker {
 public:
  explicit TagChecker(std::span<const security::LinkSecrets> links);

  bool has_keys() const { return !directions_.empty(); }

  // The packet's CRC holds, and it is no handshake. It is decrypted in place.
  TagCheck open(const Socket& receiver, MutableBytes packet);

 private:
  struct Direction {
    security::DirectionSecret secret;
    uint64_t epoch = 0;
    std::unique_ptr<security::Gcm> key;
  };

  std::map<ConnectionEnd, Direction> directions_;  // by receiver
};

}  // namespace sluice::pcap
