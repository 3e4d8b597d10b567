#include "driver/conf/conf_file.hpp"

#include <filesystem>
#include <fstream>
#include <sstream>

#include "base/error.hpp"
#include "driver/host/descriptor.hpp"
#include "driver/syntax.hpp"

namespace sluice {

std::string read_conf_file(std::string_view path) {
  const std::ifstream file{std::string(path)};
  // A folder that is closed to this user shows no file.
  if (std::error_code unseen; !file && std::filesystem::exists(path, unseen))
    throw Error("cannot read {}: {}; make it readable by all", path, error_text());
  std::ostringstream text;
  text << file.rdbuf();
  return text.str();
}

void for_each_conf_line(std::string_view path, std::string_view text,
                        const std::function<void(std::string_view)>& take) {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  std::istringstream lines{std::string(text)};
  std::string whole;
  for (int number = 1; std::getline(lines, whole); ++number) {
    try {
      if (const std::string_view line = syntax::cut(whole, '#').first; !line.empty()) take(line);
    } catch (const Error& error) {
      throw Error("{}, line {}: {}", path, number, error.what());
    }
  }
}

}  // namespace sluice
