#pragma once

#include <string>

// The file that --html names. Both throw Error.
namespace sluice::tools {

void check_page_path(const std::string& path);
void write_page(const std::string& path, const std::string& html);

}  // namespace sluice::tools
