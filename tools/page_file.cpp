#include "tools/page_file.hpp"

#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "base/error.hpp"
#include "base/text.hpp"
#include "driver/host/descriptor.hpp"
#include "pcap/report/page.hpp"

namespace sluice::tools {

namespace fs = std::filesystem;

// In `--html *.pcap` the first capture would become the page.
void check_page_path(const std::string& path) {
  std::error_code error;
  std::string start(pcap::kPageStart.size(), '\0');
  if (fs::is_regular_file(path, error) && fs::file_size(path) > 0) {
    std::ifstream(path).read(start.data(), std::ssize(start));
    if (start != pcap::kPageStart)
      throw Error("--html: {} exists and is no report; name a new file", in_quotes(path));
  }
  if (access(fs::absolute(path, error).parent_path().c_str(), W_OK) != 0) {
    throw Error("--html: cannot write {}: {}; name a file in a folder of yours", in_quotes(path),
                error_text());
  }
}

void write_page(const std::string& path, const std::string& html) {
  std::ofstream file(path);
  file << html << std::flush;
  if (!file) throw Error("--html: cannot write {}: {}; name another file", in_quotes(path), error_text());
}

}  // namespace sluice::tools
