#include "driver/host/file_output.hpp"

#include "base/file_size_limit.hpp"

namespace sluice {

size_t write_all(const Descriptor& file, Bytes bytes) {
  const FileSizeSignalGuard guard;
  size_t written = 0;
  while (written < bytes.size()) {
    const ssize_t done = write(file.get(), bytes.data() + written, bytes.size() - written);
    if (done < 0 && errno != EINTR) break;
    if (done > 0) written += done;
  }
  return written;
}

std::string write_failure_text(int code) {
  const char* cure = code == EFBIG           ? "raise \"ulimit -f\""
                     : is_lack_of_room(code) ? "make room"
                                             : "check the folder";
  return error_text(code) + "; the job goes on; " + cure + " before the next one";
}

}  // namespace sluice
