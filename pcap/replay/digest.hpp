#pragma once

#include <memory>

#include "base/bytes.hpp"

struct evp_md_ctx_st;  // NOLINT(readability-identifier-naming): OpenSSL's name

namespace sluice::replay {

// The first 64 bits of a SHA-256.
class Digest {
 public:
  Digest();
  void add(Bytes bytes);
  uint64_t finish();

 private:
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> state_;
};

inline uint64_t digest_of(Bytes bytes) {
  Digest digest;
  digest.add(bytes);
  return digest.finish();
}

}  // namespace sluice::replay
