#include "pcap/read/keylog.hpp"

#include <array>
#include <fstream>

#include "base/error.hpp"
#include "base/text.hpp"
#include "driver/host/descriptor.hpp"

namespace sluice::pcap {

std::vector<security::LinkSecrets> read_key_log(std::istream& text, const std::string& name) {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  constexpr std::string_view kCure = "give the file that `sluice run --keylog` wrote";
  std::vector<security::LinkSecrets> links;
  std::array<char, 4096> buffer{};
  for (size_t number = 1; text.getline(buffer.data(), buffer.size()); number++) {
    std::string_view line = buffer.data();
    if (line.starts_with(kByteOrderMark)) line.remove_prefix(kByteOrderMark.size());
    line = trimmed(line);
    if (line.empty() || line.starts_with('#')) continue;
    const auto link = security::parse_key_log_line(line);
    // The line itself may hold a secret, so it is not shown.
    if (!link) throw Error("line {} of {} is not a key log line of version 1; {}", number, name, kCure);
    links.push_back(*link);
  }
  if (!text.eof()) throw Error("{} is not a key log; {}", name, kCure);
  if (links.empty()) throw Error("{} holds no keys; {}", name, kCure);
  return links;
}

std::vector<security::LinkSecrets> read_key_log(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) throw Error("cannot open key log {}: {}; check the path", in_quotes(path), error_text());
  return read_key_log(file, in_quotes(path));
}

}  // namespace sluice::pcap
