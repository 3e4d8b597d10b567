#include "stack/host/own_file.hpp"

#include <unistd.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "driver/host/file_output.hpp"
#include "stack/host/random.hpp"
#include "stack/security/identity.hpp"

namespace sluice {

std::filesystem::path own_file(const std::string& folder, SocketAddress local, std::string_view extension) {
  if (folder.empty()) return {};
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (is_lack_of_room(error.value())) {
    report(
        fmt::format("cannot make the folder {}: {}", in_quotes(folder), write_failure_text(error.value())));
    return {};
  }
  if (error || access(folder.c_str(), W_OK) != 0) {
    throw Error("cannot write to folder {}: {}; name one that every rank can write to", in_quotes(folder),
                error ? error.message() : error_text());
  }
  std::string ip = to_string(local.ip);
  std::ranges::replace(ip, ':', '.');  // which scp and tar would take for a host
  return std::filesystem::absolute(folder) /
         fmt::format("{}-{}-{:08x}.{}", ip, local.port, security::draw<uint32_t>(fill_random), extension);
}

}  // namespace sluice
