#include <intel-ipsec-mb.h>
#include <openssl/crypto.h>

#include "base/error.hpp"
#include "stack/security/gcm.hpp"

namespace sluice::security {
namespace {

// Only its table of functions is used, which never changes. Never freed: a keeper may run during exit.
IMB_MGR* library() {
  static IMB_MGR* const manager = [] {
    IMB_MGR* made = alloc_mb_mgr(0);
    if (made) init_mb_mgr_auto(made, nullptr);
    if (!made || imb_get_errno(made) != 0) {
      throw Error("intel-ipsec-mb cannot start; Sluice needs a CPU with AES-NI and PCLMULQDQ");
    }
    return made;
  }();
  return manager;
}

uint8_t* raw(std::byte* bytes) { return reinterpret_cast<uint8_t*>(bytes); }
const uint8_t* raw(const std::byte* bytes) { return reinterpret_cast<const uint8_t*>(bytes); }

Tag run(aes_gcm_enc_dec_t cipher, const std::byte* schedule, const GcmNonce& nonce, Bytes clear,
        MutableBytes hidden) {
  gcm_context_data context;
  Tag tag;
  cipher(reinterpret_cast<const gcm_key_data*>(schedule), &context, raw(hidden.data()), raw(hidden.data()),
         hidden.size(), raw(nonce.data()), raw(clear.data()), clear.size(), raw(tag.data()), tag.size());
  return tag;
}

}  // namespace

IpsecMbGcm::IpsecMbGcm(const Key& key) : library_(library()) {
  static_assert(sizeof(gcm_key_data) <= sizeof schedule_);
  library_->gcm128_pre(key.data(), reinterpret_cast<gcm_key_data*>(schedule_.data()));
}

Tag IpsecMbGcm::seal(const GcmNonce& nonce, Bytes clear, MutableBytes hidden) const {
  return run(library_->gcm128_enc, schedule_.data(), nonce, clear, hidden);
}

bool IpsecMbGcm::open(const GcmNonce& nonce, Bytes clear, MutableBytes hidden, Tag tag) const {
  const Tag right = run(library_->gcm128_dec, schedule_.data(), nonce, clear, hidden);
  return CRYPTO_memcmp(right.data(), tag.data(), tag.size()) == 0;
}

}  // namespace sluice::security
