#pragma once

#include <charconv>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "base/ip/ip_address.hpp"

// The pieces that driver options are written in. Each parser gives nothing unless the whole text fits.
namespace sluice::syntax {

// The parts between any of the separators, trimmed, without the empty ones.
std::vector<std::string_view> split(std::string_view text, std::string_view separators);

// What stands before and after the first separator, trimmed.
std::pair<std::string_view, std::optional<std::string_view>> cut(std::string_view text, char separator);

template <class T>
std::optional<T> number(std::string_view text) {
  T value{};
  const char* first = text.data();
  const char* last = first + text.size();
  const auto [end, error] = std::from_chars(first, last, value);
  if (error != std::errc{} || end != last) return std::nullopt;
  return value;
}

// "10.1.0.7/16" or "fd00::7/64"
std::optional<Subnet> subnet(std::string_view text);

}  // namespace sluice::syntax
