#include "driver/wrap/capture_file.hpp"

#include <fcntl.h>
#include <sys/sendfile.h>

#include "base/error.hpp"
#include "base/file_size_limit.hpp"
#include "base/text.hpp"
#include "driver/host/file_output.hpp"
#include "driver/syntax.hpp"
#include "driver/wrap/pcap_format.hpp"

namespace sluice {
namespace {

using namespace std::string_view_literals;

constexpr size_t kBufferSize = 1 << 18;

// The note is an Ethernet frame with no addresses and the type for local experiments (IEEE 802), so that it
// can be read in any tool.
constexpr std::string_view kNoteStart =
    "\0\0\0\0\0\0\0\0\0\0\0\0\x88\xb5Sluice: earlier frames that this file lacks:"sv;
constexpr size_t kNoteDigits = 21;
constexpr size_t kNoteSize = kNoteStart.size() + kNoteDigits;

size_t size_of_whole_records(Bytes records) {
  size_t size = 0;
  while (records.size() - size >= sizeof(PcapRecordHeader)) {
    const auto length = load<uint32_t>(&records[size + offsetof(PcapRecordHeader, length)]);
    if (sizeof(PcapRecordHeader) + length > records.size() - size) break;
    size += sizeof(PcapRecordHeader) + length;
  }
  return size;
}

}  // namespace

std::optional<uint64_t> frames_left_out(Bytes frame) {
  const std::string_view text(reinterpret_cast<const char*>(frame.data()), frame.size());
  if (text.size() != kNoteSize || !text.starts_with(kNoteStart)) return std::nullopt;
  return syntax::number<uint64_t>(trimmed(text.substr(kNoteStart.size())));
}

CaptureFile::CaptureFile(std::filesystem::path path, uint64_t limit)
    : path_(std::move(path)),
      older_path_(std::filesystem::path(path_).replace_extension(".older.pcap")),
      limit_(limit) {
  buffer_.reserve(kBufferSize);
  if (create(path_)) return;
  if (!is_lack_of_room(errno)) {
    throw Error("cannot make the capture {}: {}; name a new file in a directory that you can write to",
                in_quotes(path_.string()), error_text());
  }
  report(fmt::format("cannot make the capture {}: {}", in_quotes(path_.string()), write_failure_text()));
}

CaptureFile::~CaptureFile() {
  flush();
  if (fd_ && has_older_ && getpid() == owner_) join();
}

bool CaptureFile::create(const std::filesystem::path& path) {
  fd_ = Descriptor(open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!fd_) return false;
  written_ = static_cast<off_t>(write_all(fd_, bytes_of(PcapHeader{})));
  if (written_ == sizeof(PcapHeader)) return true;
  const int error = errno;
  fd_ = {};
  unlink(path.c_str());  // no tool could read it
  errno = error;
  return false;
}

void CaptureFile::add(std::chrono::microseconds time, Bytes headers, Bytes rest) {
  if (!fd_) return;
  latest_ = std::max(latest_, time);  // the system's clock can be set back
  const PcapRecordHeader record(latest_, headers.size() + rest.size());
  const size_t size = sizeof record + record.length;
  if (written_ + buffer_.size() + size > limit_ / 2) turn_over();
  if (buffer_.size() + size > kBufferSize) flush();
  if (!fd_) return;
  append(bytes_of(record));
  append(headers);
  append(rest);
  frames_++;
}

void CaptureFile::flush() {
  if (buffer_.empty()) return;
  if (getpid() == owner_ && !write_buffer()) stop();
  buffer_.clear();
}

bool CaptureFile::write_buffer() {
  const Bytes written = Bytes(buffer_).first(write_all(fd_, buffer_));
  const bool is_all = written.size() == buffer_.size();
  written_ += static_cast<off_t>(is_all ? written.size() : size_of_whole_records(written));
  return is_all;
}

void CaptureFile::turn_over() {
  flush();
  if (!fd_ || getpid() != owner_) return;
  // It gets its name once it has its header, so that a kill leaves no *.pcap that is not one.
  const auto next = std::filesystem::path(path_).replace_extension(".next");
  if (!create(next)) return stop();
  const std::string note = fmt::format("{}{:{}}", kNoteStart, frames_, kNoteDigits);
  append(bytes_of(PcapRecordHeader(latest_, note.size())));
  append(std::as_bytes(std::span(note)));
  flush();
  // A rename over an existing file would make ext4 start to write all of the new one to disk.
  if (fd_ && std::exchange(has_older_, true)) unlink(older_path_.c_str());
  if (fd_ && (rename(path_.c_str(), older_path_.c_str()) != 0 || rename(next.c_str(), path_.c_str()) != 0))
    stop();
  if (!fd_) unlink(next.c_str());
}

void CaptureFile::join() const {
  const FileSizeSignalGuard guard;
  const Descriptor older(open(older_path_.c_str(), O_WRONLY | O_NOFOLLOW | O_CLOEXEC));
  const off_t older_size = lseek(older.get(), 0, SEEK_END);
  off_t at = sizeof(PcapHeader) + sizeof(PcapRecordHeader) + kNoteSize;
  bool copied = static_cast<bool>(older);
  while (copied && at < written_) copied = sendfile(older.get(), fd_.get(), &at, written_ - at) > 0;
  if (copied && rename(older_path_.c_str(), path_.c_str()) == 0) return;
  const std::string cause = error_text();
  std::ignore = ftruncate(older.get(), older_size);
  report(fmt::format("cannot join {} and {}: {}; read them in this order", in_quotes(older_path_.string()),
                     in_quotes(path_.string()), cause));
}

void CaptureFile::stop() {
  const std::string cause = write_failure_text();
  const bool whole = !fd_ || ftruncate(fd_.get(), written_) == 0;
  const std::string older =
      has_older_ && access(older_path_.c_str(), F_OK) == 0
          ? fmt::format(" (its earlier frames are in {})", in_quotes(older_path_.string()))
          : "";
  report(fmt::format("the capture {}{} ends here{}: {}", in_quotes(path_.string()), older,
                     whole ? "" : ", within a frame", cause));
  fd_ = {};
}

}  // namespace sluice
