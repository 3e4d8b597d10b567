#include <intel-ipsec-mb.h>
#include <openssl/crypto.h>

#include "base/error.hpp"
#include "stack/security/gcm.hpp"

namespace sluice::security {
namespace {

// Only its table of functions is used, which never changes. Never freed: a progress thread may run during
// exit.
IMB_MGR* library() {
  static IMB_MGR* const manager = [] {
    // Releases with one file name differ in the size of a key, which the library writes into our memory.
    if (imb_get_version() >> 8 != IMB_VERSION_NUM >> 8) {
      throw Error("Sluice was built with intel-ipsec-mb {} and has found {}; build it again on this system",
                  IMB_VERSION_STR, imb_get_version_str());
    }
    IMB_MGR* made = alloc_mb_mgr(0);
    if (made) init_mb_mgr_auto(made, nullptr);
    if (!made || imb_get_errno(made) != 0) {
      throw Error("intel-ipsec-mb cannot start; Sluice needs a CPU with AES-NI and PCLMULQDQ");
    }
    return made;
  }();
  return manager;
}

}  // namespace

IpsecMbAes::IpsecMbAes(const Key& key) {
  alignas(16) decltype(round_keys_) for_decrypting;
  library()->keyexp_128(key.data(), round_keys_.data(), for_decrypting.data());
}

// The first block of CFB over zeros is the cipher itself.
void IpsecMbAes::encrypt_block(const void* block, void* result) const {
  static constexpr std::array<std::byte, 16> kZeros{};
  library()->aes128_cfb_one(result, kZeros.data(), block, round_keys_.data(), kZeros.size());
}

IpsecMbGcm::IpsecMbGcm(const Key& key) {
  static_assert(sizeof(gcm_key_data) <= sizeof schedule_);
  library()->gcm128_pre(key.data(), reinterpret_cast<gcm_key_data*>(schedule_.data()));
}

Tag IpsecMbGcm::seal(const GcmNonce& nonce, Bytes clear, MutableBytes hidden) const {
  return run(true, nonce, clear, hidden);
}

bool IpsecMbGcm::open(const GcmNonce& nonce, Bytes clear, MutableBytes hidden, Tag tag) const {
  const Tag right = run(false, nonce, clear, hidden);
  return CRYPTO_memcmp(right.data(), tag.data(), tag.size()) == 0;
}

inline Tag IpsecMbGcm::run(bool encrypt, const GcmNonce& nonce, Bytes clear, MutableBytes hidden) const {
  const aes_gcm_enc_dec_t cipher = encrypt ? library()->gcm128_enc : library()->gcm128_dec;
  gcm_context_data context;
  Tag tag;
  cipher(reinterpret_cast<const gcm_key_data*>(schedule_.data()), &context, raw(hidden.data()),
         raw(hidden.data()), hidden.size(), raw(nonce.data()), raw(clear.data()), clear.size(),
         raw(tag.data()), tag.size());
  return tag;
}

}  // namespace sluice::security
