#include "pcap/replay/digest.hpp"

#include <endian.h>
#include <openssl/evp.h>

#include <array>

#include "base/error.hpp"

namespace sluice::replay {
namespace {

void check(bool succeeded) {
  if (!succeeded) throw Error("OpenSSL has no SHA-256; check its configuration with `openssl sha256`");
}

}  // namespace

Digest::Digest() : state_(EVP_MD_CTX_new(), EVP_MD_CTX_free) {
  check(state_ && EVP_DigestInit(state_.get(), EVP_sha256()) == 1);
}

void Digest::add(Bytes bytes) { check(EVP_DigestUpdate(state_.get(), bytes.data(), bytes.size()) == 1); }

uint64_t Digest::finish() {
  std::array<std::byte, EVP_MAX_MD_SIZE> hash{};
  check(EVP_DigestFinal(state_.get(), reinterpret_cast<unsigned char*>(hash.data()), nullptr) == 1);
  return be64toh(load<uint64_t>(hash.data()));
}

}  // namespace sluice::replay
