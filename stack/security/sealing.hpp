#pragma once

#include "stack/security/gcm.hpp"
#include "stack/wire/packet.hpp"

// How GCM is laid over a packet. The header and the selective ack always stay readable.
namespace sluice::security {

struct SealedParts {
  GcmNonce nonce{};
  Bytes clear;
  MutableBytes hidden;
  std::byte* tag = nullptr;

  explicit SealedParts(MutableBytes packet) {
    const auto header = load<wire::Header>(packet.data());
    const MutableBytes covered = packet.first(packet.size() - wire::kTagSize - wire::kCrcSize);
    size_t readable = covered.size();
    if (header.flags & wire::Header::kEncrypted)
      readable = std::min(readable, wire::kHeaderSize + header.sack_size);
    store<uint64_t>(nonce.data(), uint64_t{header.number});
    clear = covered.first(readable);
    hidden = covered.subspan(readable);
    tag = covered.data() + covered.size();
  }
};

// Finishes a packet whose header and body are written: encrypts it if its header says so, then adds tag and
// CRC.
inline void seal_packet(const Gcm& key, MutableBytes packet) {
  const SealedParts parts(packet);
  store(parts.tag, key.seal(parts.nonce, parts.clear, parts.hidden));
  wire::write_crc(packet);
}

// Checks the tag of a packet that has passed wire::check_packet(), and decrypts it in place.
inline bool open_packet(const Gcm& key, MutableBytes packet) {
  const SealedParts parts(packet);
  return key.open(parts.nonce, parts.clear, parts.hidden, load<Tag>(parts.tag));
}

}  // namespace sluice::security
