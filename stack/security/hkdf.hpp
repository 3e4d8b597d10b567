#pragma once

#include <initializer_list>
#include <string_view>

#include "base/bytes.hpp"

namespace sluice::security {

// HKDF with SHA-256 (RFC 5869). The info is the concatenation of its parts.
void hkdf(MutableBytes out, Bytes secret, Bytes salt, std::initializer_list<Bytes> info);

template <class Result>
Result derive(Bytes secret, Bytes salt, std::string_view label, Bytes context = {}) {
  Result result{};
  hkdf(std::as_writable_bytes(std::span(&result, 1)), secret, salt,
       {std::as_bytes(std::span(label)), context});
  return result;
}

}  // namespace sluice::security
