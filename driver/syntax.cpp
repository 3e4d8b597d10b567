#include "driver/syntax.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace sluice::syntax {

std::vector<std::string_view> split(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> parts;
  for (size_t start = 0; start < text.size();) {
    const size_t end = std::min(text.find_first_of(separators, start), text.size());
    const std::string_view part = trimmed(text.substr(start, end - start));
    if (!part.empty()) parts.push_back(part);
    start = end + 1;
  }
  return parts;
}

std::pair<std::string_view, std::optional<std::string_view>> cut(std::string_view text, char separator) {
  const size_t at = text.find(separator);
  if (at == std::string_view::npos) return {trimmed(text), std::nullopt};
  return {trimmed(text.substr(0, at)), trimmed(text.substr(at + 1))};
}

std::optional<Subnet> subnet(std::string_view text) {
  const auto [before, after] = cut(text, '/');
  const auto address = parse_ip(before);
  const auto length = number<uint8_t>(after.value_or(""));
  if (!address || !length || *length > 8 * address->on_wire().size()) return std::nullopt;
  return Subnet{*address, *length};
}

}  // namespace sluice::syntax
