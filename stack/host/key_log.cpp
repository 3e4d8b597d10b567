#include "stack/host/key_log.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <memory>

#include "base/error.hpp"
#include "base/text.hpp"
#include "driver/host/file_output.hpp"

namespace sluice {
namespace {

// Appends alone are not atomic on NFS.
class FileLock {
 public:
  explicit FileLock(const Descriptor& file) : fd_(file.get()) { flock(fd_, LOCK_EX); }
  FileLock(const FileLock&) = delete;
  ~FileLock() { flock(fd_, LOCK_UN); }

 private:
  int fd_;
};

void check_fit(const Descriptor& file, const std::string& name) {
  struct stat status{};
  if (fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode) || status.st_uid != geteuid()) {
    throw Error("key log {} is not a plain file of your own; name a new file", name);
  }
  if ((status.st_mode & (S_IRWXG | S_IRWXO)) != 0) {
    throw Error("key log {} can be read or changed by others; run `chmod 600` on it, or name a new file",
                name);
  }
  const FileLock lock(file);
  std::string start(security::kKeyLogLabel.size(), '\0');
  if (pread(file.get(), start.data(), start.size(), 0) > 0 && start != security::kKeyLogLabel) {
    throw Error("{} holds something other than a key log; name a new file", name);
  }
}

// All of it or nothing, as half a line would make readers refuse the file.
bool append(const Descriptor& file, std::string_view line) {
  const FileLock lock(file);
  const off_t end = lseek(file.get(), 0, SEEK_END);
  const size_t written = write_all(file, std::as_bytes(std::span(line)));
  if (written > 0 && written < line.size()) std::ignore = ftruncate(file.get(), end);
  return written == line.size();
}

}  // namespace

std::function<void(const security::LinkSecrets&)> open_key_log(const std::string& path) {
  if (path.empty()) return {};
  const std::string name = in_quotes(path);
  auto file = std::make_shared<Descriptor>(
      open(path.c_str(), O_RDWR | O_APPEND | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600));
  if (!*file && is_lack_of_room(errno)) {
    report(fmt::format("cannot make the key log {}: {}", name, write_failure_text()));
    return {};
  }
  if (!*file) {
    throw Error("cannot open key log {}: {}; name a file, not a link, that every rank can write to", name,
                error_text());
  }
  check_fit(*file, name);
  return [file, name](const security::LinkSecrets& link) {
    if (!*file || append(*file, security::key_log_line(link))) return;
    report(fmt::format("the key log {} lacks this rank's keys from those for {} on: {}", name,
                       to_string(link.peer), write_failure_text()));
    *file = {};
  };
}

}  // namespace sluice
