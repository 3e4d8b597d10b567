#pragma once

#include <istream>
#include <string>
#include <vector>

#include "stack/security/link_secrets.hpp"

namespace sluice::pcap {

// The lines of a file that --keylog wrote. Each connection stands twice, once from each end. Throws Error.
std::vector<security::LinkSecrets> read_key_log(const std::string& path);
std::vector<security::LinkSecrets> read_key_log(std::istream& text, const std::string& name);

}  // namespace sluice::pcap
