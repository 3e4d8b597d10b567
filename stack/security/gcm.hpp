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

class OpensslGcm {
 public:
  explicit OpensslGcm(const Key& key);
  Tag seal(const GcmNonce& nonce, Bytes clear, MutableBytes hidden) const;
  bool open(const GcmNonce& nonce, Bytes clear, MutableBytes hidden, Tag tag) const;

 private:
  std::unique_ptr<evp_cipher_ctx_st, void (*)(evp_cipher_ctx_st*)> context_;
};

#ifdef __x86_64__
// Several times faster than OpenSSL on small packets.
class IpsecMbGcm {
 public:
  explicit IpsecMbGcm(const Key& key);
  Tag seal(const GcmNonce& nonce, Bytes clear, MutableBytes hidden) const;
  bool open(const GcmNonce& nonce, Bytes clear, MutableBytes hidden, Tag tag) const;

 private:
  Tag run(bool encrypt, const GcmNonce& nonce, Bytes clear, MutableBytes hidden) const;

  alignas(64) std::array<std::byte, 1008> schedule_;
};

// AES alone, from the same library. The round keys must be aligned to 16 bytes.
using AesRoundKeys = std::array<std::byte, 11 * 16>;
void expand_aes_key(const Key& key, AesRoundKeys& round_keys);
void encrypt_block(const AesRoundKeys& round_keys, const void* block, void* result);

using Gcm = IpsecMbGcm;
#else
using Gcm = OpensslGcm;
#endif

}  // namespace sluice::security
