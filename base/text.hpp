#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/time.hpp"

namespace sluice {

// Without the spaces, tabs and line ends around it.
std::string_view trimmed(std::string_view text);

std::string lower_case(std::string_view text);

// In double quotes with control characters escaped, so that it is safe in one line of a terminal.
std::string in_quotes(std::string_view text);

// The text itself if it is plain ASCII, or else in_quotes().
std::string as_text(std::string_view text);

// In lines that fit a terminal.
std::string wrapped(std::string_view text, std::string_view indent);

// "1 host", "2 hosts". `what` has {} where the plural's s goes.
std::string counted(uint64_t count, std::string_view what);

// To three digits, with a unit.
std::string duration_text(Duration duration);
std::string percent_text(double share);
std::string size_text(uint64_t bytes);

// Prints "sluice: LINE" to standard error in one write.
void report(std::string_view line);

}  // namespace sluice
