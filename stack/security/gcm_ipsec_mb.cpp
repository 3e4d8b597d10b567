#include <intel-ipsec-mb.h>
#include <openssl/crypto.h>
#include <openssl/modes.h>

#include <new>

#include "base/error.hpp"
#include "stack/security/gcm.hpp"

namespace sluice::security {
namespace {

// Only its table of functions is used, which never changes. Never freed: a progress thread may run during
// exit.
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

// Without AVX-512, AMD's multiplier is the bound. OpenSSL's hash takes three multiplications a block to this
// library's four, which makes up for its slower start on a packet this long.
bool openssl_is_faster(Bytes clear, MutableBytes hidden) {
  constexpr size_t kLong = 1024;
  return clear.size() >= kLong && hidden.empty() && __builtin_cpu_is("amd") &&
         !__builtin_cpu_supports("avx512f");
}

// The first block of CFB over zeros is the cipher itself. OpenSSL's own takes longer to call.
void encrypt_block(const uint8_t* in, uint8_t* out, const void* round_keys) {
  constexpr std::array<uint8_t, 16> kZeros{};
  library()->aes128_cfb_one(out, kZeros.data(), in, round_keys, kZeros.size());
}

}  // namespace

struct IpsecMbGcm::LongHash {
  explicit LongHash(const gcm_key_data& key) {
    std::memcpy(round_keys.data(), key.expanded_keys, round_keys.size());
    context.reset(CRYPTO_gcm128_new(round_keys.data(), encrypt_block));
    if (!context) throw std::bad_alloc();
  }

  alignas(16) std::array<uint8_t, 11 * 16> round_keys{};
  std::unique_ptr<GCM128_CONTEXT, void (*)(GCM128_CONTEXT*)> context{nullptr, CRYPTO_gcm128_release};
};

void IpsecMbGcm::Free::operator()(LongHash* hash) const { delete hash; }

IpsecMbGcm::IpsecMbGcm(const Key& key) : library_(library()) {
  static_assert(sizeof(gcm_key_data) <= sizeof schedule_);
  library_->gcm128_pre(key.data(), reinterpret_cast<gcm_key_data*>(schedule_.data()));
}

Tag IpsecMbGcm::seal(const GcmNonce& nonce, Bytes clear, MutableBytes hidden) const {
  return run(true, nonce, clear, hidden);
}

bool IpsecMbGcm::open(const GcmNonce& nonce, Bytes clear, MutableBytes hidden, Tag tag) const {
  const Tag right = run(false, nonce, clear, hidden);
  return CRYPTO_memcmp(right.data(), tag.data(), tag.size()) == 0;
}

inline Tag IpsecMbGcm::run(bool encrypt, const GcmNonce& nonce, Bytes clear, MutableBytes hidden) const {
  if (openssl_is_faster(clear, hidden)) return authenticate_long(nonce, clear);
  const aes_gcm_enc_dec_t cipher = encrypt ? library_->gcm128_enc : library_->gcm128_dec;
  gcm_context_data context;
  Tag tag;
  cipher(reinterpret_cast<const gcm_key_data*>(schedule_.data()), &context, raw(hidden.data()),
         raw(hidden.data()), hidden.size(), raw(nonce.data()), raw(clear.data()), clear.size(),
         raw(tag.data()), tag.size());
  return tag;
}

Tag IpsecMbGcm::authenticate_long(const GcmNonce& nonce, Bytes clear) const {
  if (!long_hash_) [[unlikely]]
    long_hash_.reset(new LongHash(*reinterpret_cast<const gcm_key_data*>(schedule_.data())));
  GCM128_CONTEXT* context = long_hash_->context.get();
  Tag tag;
  CRYPTO_gcm128_setiv(context, raw(nonce.data()), nonce.size());
  CRYPTO_gcm128_aad(context, raw(clear.data()), clear.size());
  CRYPTO_gcm128_tag(context, raw(tag.data()), tag.size());
  return tag;
}

}  // namespace sluice::security
