#pragma once

#include <string>

// What Sluice's web pages share. They hold no script, and load nothing.
namespace sluice::pcap {

inline constexpr std::string_view kPageStart = "<!doctype html>";

// All that comes before the body.
std::string page_head(std::string_view title, std::string_view more_style);

std::string escaped(std::string_view text);

}  // namespace sluice::pcap
