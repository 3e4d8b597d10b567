#include "stack/settings/key_file.hpp"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <iterator>

#include "base/error.hpp"
#include "base/text.hpp"

namespace sluice {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMinKeySize = 32;
constexpr size_t kMaxChanceBlanks = 6;
constexpr size_t kMaxFileSize = 64 * 1024;
constexpr std::string_view kHowToMake = "make one with `(umask 077; openssl rand -hex 32 >FILE)`";

}  // namespace

std::string read_key_file(const std::string& path) {
  const std::string name = in_quotes(path);
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  if (error)
    throw Error("cannot open key file {}: {}; it must be at this path on every host", name, error.message());
  if (!fs::is_regular_file(status) || fs::file_size(path) > kMaxFileSize) {
    throw Error("key file {} is not a plain file of at most {} bytes; {}", name, kMaxFileSize, kHowToMake);
  }
  if ((status.permissions() & (fs::perms::group_all | fs::perms::others_all)) != fs::perms::none) {
    throw Error("key file {} can be read or changed by others; run `chmod 600` on it", name);
  }
  std::ifstream file(path, std::ios::binary);
  if (!file) throw Error("cannot read key file {}; it must belong to the user who runs the job", name);
  const std::string content(std::istreambuf_iterator<char>(file), {});
  const std::string_view key = trimmed(content);
  // Random bytes may happen to start or end with a blank, and are none the fewer for that.
  const bool is_text = std::ranges::all_of(key, [](char byte) { return byte >= ' ' && byte <= '~'; });
  const bool ends_by_chance =
      !is_text && content.size() >= kMinKeySize && key.size() >= kMinKeySize - kMaxChanceBlanks;
  if (key.size() < kMinKeySize && !ends_by_chance) {
    throw Error("key file {} is too short: {} bytes, and {} are needed; {}", name, key.size(), kMinKeySize,
                kHowToMake);
  }
  return std::string(key);
}

}  // namespace sluice
