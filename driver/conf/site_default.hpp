#pragma once

#include <string>
#include <string_view>

namespace sluice {

// Holds the driver that "auto" stands for on this host.
inline constexpr std::string_view kDriverConf = "/etc/sluice/driver.conf";

// The spec in the text of that file, or "auto" if it has none. Throws Error.
std::string find_site_driver(std::string_view conf);

// The spec itself, unless it is "auto" and the site has chosen. Throws Error.
std::string with_site_default(const std::string& spec);

}  // namespace sluice
