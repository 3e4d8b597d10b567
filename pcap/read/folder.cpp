#include "pcap/read/folder.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <filesystem>

#include "base/text.hpp"
#include "pcap/read/capture.hpp"

namespace sluice::pcap {
namespace {

namespace fs = std::filesystem;

// Such a file is an error if it cannot be read, where any other is only skipped.
bool is_named_as_capture(const fs::path& path) {
  constexpr std::array<std::string_view, 6> kCompressed = {".gz", ".zst", ".zstd", ".lz4", ".xz", ".bz2"};
  const fs::path name = lower_case(path.filename().native());
  const bool is_packed = std::ranges::count(kCompressed, name.extension().native()) > 0;
  return (is_packed ? name.stem() : name).extension().native().starts_with(".pcap");
}

std::optional<std::string_view> reason_to_skip(const fs::path& path) {
  std::error_code error;
  if (fs::is_directory(path, error)) return "as it is a folder within a folder";
  if (is_named_as_capture(path)) return std::nullopt;
  if (access(path.c_str(), R_OK) != 0) return "as it cannot be opened";
  // To open a pipe or a device could wait for ever.
  if (fs::is_regular_file(path, error) && starts_as_capture(path)) return std::nullopt;
  return "as it is neither pcap nor pcapng";
}

std::vector<std::string> entries_of(const std::string& folder) {
  std::vector<std::string> entries;
  std::error_code no_folder;
  for (const auto& entry : fs::directory_iterator(folder, no_folder)) entries.push_back(entry.path());
  std::ranges::sort(entries, [](const std::string& a, const std::string& b) {
    return strverscmp(a.c_str(), b.c_str()) < 0;
  });
  return entries;
}

}  // namespace

Inputs expand_folders(const std::vector<std::string>& paths) {
  Inputs inputs;
  for (const std::string& path : paths) {
    const size_t before = inputs.captures.size();
    for (const std::string& entry : entries_of(path)) {
      if (const auto reason = reason_to_skip(entry)) {
        inputs.skipped.push_back({entry, *reason});
      } else {
        inputs.captures.push_back(entry);
      }
    }
    if (inputs.captures.size() == before) inputs.captures.push_back(path);
  }
  return inputs;
}

}  // namespace sluice::pcap
