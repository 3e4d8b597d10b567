#pragma once

#include <string>
#include <string_view>

namespace sluice {

// Without the spaces, tabs and line ends around it.
std::string_view trimmed(std::string_view text);

std::string lower_case(std::string_view text);

// In double quotes with control characters escaped, so that it is safe in one line of a terminal.
std::string in_quotes(std::string_view text);

// The text itself if it is plain ASCII, or else in_quotes().
std::string as_text(std::string_view text);

// Prints "sluice: LINE" to standard error in one write.
void report(std::string_view line);

}  // namespace sluice
