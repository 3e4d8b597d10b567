#pragma once

#include <array>
#include <memory>

#include "base/bytes.hpp"

struct evp_cipher_ctx_st;
struct IMB_MGR;  // NOLINT(readability-identifier-naming): the library's name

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
  void shrink() {}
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
  // Gives back what it has prepared for long packets.
  void shrink() { long_hash_.reset(); }
  Tag seal(const GcmNonce& nonce, Bytes clear, MutableBytes hidden) const;
  bool open(const GcmNonce& nonce, Bytes clear, MutableBytes hidden, Tag tag) const;
  // What seal() and open() use for a long packet on some processors. It runs on all.
  [[gnu::noinline]] Tag authenticate_long(const GcmNonce& nonce, Bytes clear) const;

 private:
  struct LongHash;
  struct Free {
    void operator()(LongHash* hash) const;
  };

  Tag run(bool encrypt, const GcmNonce& nonce, Bytes clear, MutableBytes hidden) const;

  alignas(64) std::array<std::byte, 1008> schedule_;
  IMB_MGR* library_;
  mutable std::unique_ptr<LongHash, Free> long_hash_;
};
using Gcm = IpsecMbGcm;
#else
using Gcm = OpensslGcm;
#endif

}  // namespace sluice::security
