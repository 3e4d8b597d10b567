#include "base/text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdio>

#include "base/file_size_limit.hpp"

namespace sluice {
namespace {

// Three digits, and never an exponent.
std::string rounded(double value) {
  return value >= 99.5 ? fmt::format("{:.0f}", value) : fmt::format("{:.3g}", value);
}

}  // namespace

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

std::string counted(uint64_t count, std::string_view what) {
  return fmt::format("{} {}", count, fmt::format(fmt::runtime(what), count == 1 ? "" : "s"));
}

std::string wrapped(std::string_view text, std::string_view indent) {
  constexpr size_t kWidth = 100;
  std::string lines;
  while (!text.empty()) {
    size_t end = text.size();
    if (indent.size() + end > kWidth) end = std::min(text.rfind(' ', kWidth - indent.size()), end);
    lines += fmt::format("{}{}\n", indent, text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return lines;
}

std::string duration_text(Duration duration) {
  const double seconds = to_seconds(duration);
  if (duration < 1ms) return rounded(seconds * 1e6) + " us";
  return duration < 1s ? rounded(seconds * 1e3) + " ms" : rounded(seconds) + " s";
}

std::string percent_text(double share) {
  return share > 0 && share < 1e-5 ? "<0.001%" : rounded(100 * share) + "%";
}

std::string size_text(uint64_t bytes) {
  auto value = static_cast<double>(bytes);
  for (const char* unit : {"B", "kB", "MB", "GB"}) {
    if (value < 1000) return rounded(value) + " " + unit;
    value /= 1000;
  }
  return rounded(value) + " TB";
}

void report(std::string_view line) {
  const FileSizeSignalGuard guard;  // standard error may be a file
  std::fputs(fmt::format("sluice: {}\n", line).c_str(), stderr);
}

}  // namespace sluice
