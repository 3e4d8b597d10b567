#include "base/text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdio>

#include "base/file_size_limit.hpp"

namespace sluice {

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kBlank = " \t\r\n";
  const size_t first = text.find_first_not_of(kBlank);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kBlank) - first + 1);
}

std::string lower_case(std::string_view text) {
  std::string result(text);
  for (char& letter : result) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return result;
}

std::string in_quotes(std::string_view text) { return fmt::format("{:?}", text); }

std::string as_text(std::string_view text) {
  const bool plain = std::ranges::all_of(text, [](char letter) { return letter >= ' ' && letter <= '~'; });
  return plain ? std::string(text) : in_quotes(text);
}

void report(std::string_view line) {
  const FileSizeSignalGuard guard;  // standard error may be a file
  std::fputs(fmt::format("sluice: {}\n", line).c_str(), stderr);
}

}  // namespace sluice
