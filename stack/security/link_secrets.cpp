#include "stack/security/link_secrets.hpp"

#include <charconv>
#include <sstream>

#include "base/format.hpp"
#include "base/text.hpp"

namespace sluice::security {
namespace {

constexpr int kVersion = 1;

template <class Number>
bool parse_number(std::string_view text, Number& number, int base) {
  const auto parsed = std::from_chars(text.data(), text.data() + text.size(), number, base);
  return parsed.ec == std::errc() && parsed.ptr == text.data() + text.size();
}

bool parse_socket(std::string_view text, SocketAddress& socket) {
  const std::optional<SocketAddress> parsed = parse_socket_address(text);
  socket = parsed.value_or(SocketAddress{});
  return parsed.has_value();
}

bool parse_secret(std::string_view text, DirectionSecret& secret) {
  if (text.size() != 2 * secret.size()) return false;
  for (size_t i = 0; i < secret.size(); i++) {
    uint8_t value = 0;
    if (!parse_number(text.substr(2 * i, 2), value, 16)) return false;
    secret[i] = std::byte{value};
  }
  return true;
}

std::string in_hex(const DirectionSecret& secret) {
  std::string text;
  for (const std::byte value : secret) text += fmt::format("{:02x}", std::to_integer<unsigned>(value));
  return text;
}

}  // namespace

std::string key_log_line(const LinkSecrets& link) {
  return fmt::format("{}{} {} {} {:08x} {:08x} {} {} {}\n", kKeyLogLabel, kVersion, to_string(link.local),
                     to_string(link.peer), link.receive_connection, link.send_connection,
                     link.encrypt ? "encrypted" : "clear", in_hex(link.receive), in_hex(link.send));
}

std::optional<LinkSecrets> parse_key_log_line(std::string_view line) {
  std::istringstream words(lower_case(line));
  const auto next = [&] {
    std::string word;
    words >> word;
    return word;
  };
  LinkSecrets link;
  if (next() != fmt::format("{}{}", lower_case(kKeyLogLabel), kVersion) ||
      !parse_socket(next(), link.local) || !parse_socket(next(), link.peer) ||
      !parse_number(next(), link.receive_connection, 16) || !parse_number(next(), link.send_connection, 16)) {
    return std::nullopt;
  }
  const std::string mode = next();
  link.encrypt = mode == "encrypted";
  if ((!link.encrypt && mode != "clear") || !parse_secret(next(), link.receive) ||
      !parse_secret(next(), link.send) || !next().empty()) {
    return std::nullopt;
  }
  return link;
}

}  // namespace sluice::security
