#include "stack/host/random.hpp"

#include <openssl/rand.h>

#include "base/error.hpp"

namespace sluice {

void fill_random(MutableBytes bytes) {
  if (RAND_bytes(reinterpret_cast<unsigned char*>(bytes.data()), static_cast<int>(bytes.size())) != 1) {
    throw Error("OpenSSL has no random bytes; check its configuration with `openssl rand 16`");
  }
}

}  // namespace sluice
