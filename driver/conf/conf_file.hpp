#pragma once

#include <functional>
#include <string>
#include <string_view>

// The files in /etc/sluice.
namespace sluice {

// Empty if there is no such file. Throws Error.
std::string read_conf_file(std::string_view path);

// Calls `take` for each line that says something, without its comment and the blank space around it. An Error
// from that gains the file's name and the line's number.
void for_each_conf_line(std::string_view path, std::string_view text,
                        const std::function<void(std::string_view)>& take);

}  // namespace sluice
