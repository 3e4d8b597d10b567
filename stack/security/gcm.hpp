#pragma once

#include <array>
#include <memory>

#include "base/bytes.hpp"

struct evp_cipher_ctx_st;

// AES-128-GCM from two libraries, behind one interface. `clear` is only authenticated; `hidden` is also
// encrypted, in place. open() decrypts before it knows whether the tag holds: use nothing of a packet that
// fails.
namespace sluice::security {

using Key = std::array<std::byte, 16>;
using GcmNonce = std::array<std::byte, 12>;
using Tag = std::array<std::byte, 16>;

// Bytes as both libraries take them.
inline uint8_t* raw(std::byte* bytes) { return reinterpret_cast<uint8_t*>(bytes); }
inline const uint8_t* raw(const std::byte* bytes) { return reinterpret_cast<const uint8_t*>(bytes); }

class OpensslGcm {
 public:
  explicit OpensslGcm(const Key& key);
  Tag seal(const GcmNonce& nonce, Bytes clear, MutableBytes hidden) const;
  bool open(const GcmNonce& nonce, Bytes clear, MutableBytes hidden, Tag tag) const;

 private:
  std::unique_ptr<evp_cipher_ctx_st, void (*)(evp_cipher_ctx_st*)> context_;
};

// AES alone, for the fused pass.
class OpensslAes {
 public:
  explicit OpensslAes(const Key& key);
  Key key() const { return key_; }
  void encrypt_block(const void* block, void* result) const;

 private:
  Key key_;
  std::unique_ptr<evp_cipher_ctx_st, void (*)(evp_cipher_ctx_st*)> context_;
};

#ifdef SLUICE_IPSEC_MB_KEY_SIZE
// Several times faster than OpenSSL on small packets.
class IpsecMbGcm {
 public:
  explicit IpsecMbGcm(const Key& key);
  Tag seal(const GcmNonce& nonce, Bytes clear, MutableBytes hidden) const;
  bool open(const GcmNonce& nonce, Bytes clear, MutableBytes hidden, Tag tag) const;

 private:
  Tag run(bool encrypt, const GcmNonce& nonce, Bytes clear, MutableBytes hidden) const;

  alignas(64) std::array<std::byte, SLUICE_IPSEC_MB_KEY_SIZE> schedule_;
};

class IpsecMbAes {
 public:
  explicit IpsecMbAes(const Key& key);
  // The first round key is the key itself.
  Key key() const { return load<Key>(round_keys_.data()); }
  void encrypt_block(const void* block, void* result) const;

 private:
  alignas(16) std::array<std::byte, 11 * 16> round_keys_;
};

using Gcm = IpsecMbGcm;
using Aes = IpsecMbAes;
#else
using Gcm = OpensslGcm;
using Aes = OpensslAes;
#endif

}  // namespace sluice::security
