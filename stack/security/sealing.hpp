#pragma once

#include "stack/security/gcm.hpp"
#include "stack/wire/frame.hpp"

// How GCM is laid over a frame. The header and the selective ack always stay readable.
namespace sluice::security {

struct SealedParts {
  GcmNonce nonce{};
  Bytes clear;
  MutableBytes hidden;
  std::byte* tag = nullptr;

  explicit SealedParts(MutableBytes frame) {
    const auto header = load<wire::Header>(frame.data());
    const MutableBytes covered = frame.first(frame.size() - wire::kTagSize - wire::kCrcSize);
    size_t readable = covered.size();
    if (header.flags & wire::Header::kEncrypted)
      readable = std::min(readable, wire::kHeaderSize + header.sack_size);
    store<uint64_t>(nonce.data(), uint64_t{header.number});
    clear = covered.first(readable);
    hidden = covered.subspan(readable);
    tag = covered.data() + covered.size();
  }
};

// Finishes a frame whose header and body are written: encrypts it if its header says so, then adds tag and
// CRC.
inline void seal_frame(const Gcm& key, MutableBytes frame) {
  const SealedParts parts(frame);
  store(parts.tag, key.seal(parts.nonce, parts.clear, parts.hidden));
  wire::write_crc(frame);
}

// Checks the tag of a frame that has passed wire::check_frame(), and decrypts it in place.
inline bool open_frame(const Gcm& key, MutableBytes frame) {
  const SealedParts parts(frame);
  return key.open(parts.nonce, parts.clear, parts.hidden, load<Tag>(parts.tag));
}

}  // namespace sluice::security
