#include <openssl/evp.h>

#include "base/error.hpp"
#include "stack/security/gcm.hpp"

namespace sluice::security {
namespace {

void require(bool worked) {
  if (!worked)
    throw Error("OpenSSL cannot run AES-128-GCM; check its configuration with `openssl list -providers`");
}

void feed(EVP_CIPHER_CTX* context, bool encrypt, const GcmNonce& nonce, Bytes clear, MutableBytes hidden) {
  int size = 0;
  require(EVP_CipherInit_ex(context, nullptr, nullptr, nullptr, raw(nonce.data()), encrypt) == 1);
  require(clear.empty() ||
          EVP_CipherUpdate(context, nullptr, &size, raw(clear.data()), static_cast<int>(clear.size())) == 1);
  require(hidden.empty() || EVP_CipherUpdate(context, raw(hidden.data()), &size, raw(hidden.data()),
                                             static_cast<int>(hidden.size())) == 1);
}

bool finish(EVP_CIPHER_CTX* context) {
  unsigned char unused = 0;
  int size = 0;
  return EVP_CipherFinal_ex(context, &unused, &size) == 1;
}

}  // namespace

OpensslAes::OpensslAes(const Key& key) : key_(key), context_(EVP_CIPHER_CTX_new(), EVP_CIPHER_CTX_free) {
  require(context_ &&
          EVP_EncryptInit_ex(context_.get(), EVP_aes_128_ecb(), nullptr, raw(key.data()), nullptr) == 1);
}

void OpensslAes::encrypt_block(const void* block, void* result) const {
  require(EVP_Cipher(context_.get(), static_cast<unsigned char*>(result),
                     static_cast<const unsigned char*>(block), 16) > 0);
}

OpensslGcm::OpensslGcm(const Key& key) : context_(EVP_CIPHER_CTX_new(), EVP_CIPHER_CTX_free) {
  require(context_ &&
          EVP_CipherInit_ex(context_.get(), EVP_aes_128_gcm(), nullptr, raw(key.data()), nullptr, 1) == 1);
}

Tag OpensslGcm::seal(const GcmNonce& nonce, Bytes clear, MutableBytes hidden) const {
  Tag tag{};
  feed(context_.get(), true, nonce, clear, hidden);
  require(finish(context_.get()));
  require(EVP_CIPHER_CTX_ctrl(context_.get(), EVP_CTRL_GCM_GET_TAG, tag.size(), tag.data()) == 1);
  return tag;
}

bool OpensslGcm::open(const GcmNonce& nonce, Bytes clear, MutableBytes hidden, Tag tag) const {
  feed(context_.get(), false, nonce, clear, hidden);
  require(EVP_CIPHER_CTX_ctrl(context_.get(), EVP_CTRL_GCM_SET_TAG, tag.size(), tag.data()) == 1);
  return finish(context_.get());
}

}  // namespace sluice::security
