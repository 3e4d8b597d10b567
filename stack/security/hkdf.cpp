#include "stack/security/hkdf.hpp"

#include <openssl/core_names.h>
#include <openssl/kdf.h>
#include <openssl/params.h>

#include <array>
#include <memory>
#include <vector>

#include "base/error.hpp"

namespace sluice::security {
namespace {

OSSL_PARAM octets(const char* name, Bytes bytes) {
  return OSSL_PARAM_construct_octet_string(name, const_cast<std::byte*>(bytes.data()), bytes.size());
}

}  // namespace

void hkdf(MutableBytes out, Bytes secret, Bytes salt, std::initializer_list<Bytes> info) {
  std::vector<std::byte> joined;
  for (const Bytes part : info) joined.insert(joined.end(), part.begin(), part.end());
  std::array digest = std::to_array("SHA256");
  std::vector parameters = {OSSL_PARAM_construct_utf8_string(OSSL_KDF_PARAM_DIGEST, digest.data(), 0),
                            octets(OSSL_KDF_PARAM_KEY, secret)};
  if (!salt.empty()) parameters.push_back(octets(OSSL_KDF_PARAM_SALT, salt));
  if (!joined.empty()) parameters.push_back(octets(OSSL_KDF_PARAM_INFO, joined));
  parameters.push_back(OSSL_PARAM_construct_end());

  const std::unique_ptr<EVP_KDF, void (*)(EVP_KDF*)> method(EVP_KDF_fetch(nullptr, "HKDF", nullptr),
                                                            EVP_KDF_free);
  const std::unique_ptr<EVP_KDF_CTX, void (*)(EVP_KDF_CTX*)> context(EVP_KDF_CTX_new(method.get()),
                                                                     EVP_KDF_CTX_free);
  auto* key = reinterpret_cast<unsigned char*>(out.data());
  if (!context || EVP_KDF_derive(context.get(), key, out.size(), parameters.data()) != 1) {
    throw Error(
        "OpenSSL cannot run HKDF with SHA-256; check its configuration with `openssl list -providers`");
  }
}

}  // namespace sluice::security
