#pragma once

#include <string>
#include <vector>

namespace sluice::pcap {

// A file that was not read, and is named in the report for it.
struct SkippedFile {
  std::string path;
  std::string_view reason;
};

struct Inputs {
  std::vector<std::string> captures;
  std::vector<SkippedFile> skipped;
};

// Puts the captures of each folder in its place, in the order of their names. A folder that has none stays.
Inputs expand_folders(const std::vector<std::string>& paths);

}  // namespace sluice::pcap
