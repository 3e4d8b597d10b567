#pragma once

#include <chrono>
#include <filesystem>
#include <optional>
#include <vector>

#include "base/bytes.hpp"
#include "driver/host/descriptor.hpp"

namespace sluice {

// A pcap file that keeps the newest frames. At half of its limit NAME.pcap becomes NAME.older.pcap, and
// starts anew with a note of how many frames came before. Each is a whole capture; the destructor joins them.
class CaptureFile {
 public:
  // The limit is for both files together, and leaves room for several frames. Throws Error.
  CaptureFile(std::filesystem::path path, uint64_t limit);
  CaptureFile(const CaptureFile&) = delete;
  CaptureFile& operator=(const CaptureFile&) = delete;
  ~CaptureFile();

  void add(std::chrono::microseconds time, Bytes headers, Bytes rest);
  void flush();

 private:
  void append(Bytes bytes) { buffer_.insert(buffer_.end(), bytes.begin(), bytes.end()); }
  bool create(const std::filesystem::path& path);
  bool write_buffer();
  void turn_over();
  void join() const;
  void stop();

  std::filesystem::path path_;
  std::filesystem::path older_path_;
  uint64_t limit_;
  Descriptor fd_;
  pid_t owner_ = getpid();
  off_t written_ = 0;
  uint64_t frames_ = 0;
  bool has_older_ = false;
  std::chrono::microseconds latest_{};
  // Not that of a FILE, which a forked child that calls exit() would write out again.
  std::vector<std::byte> buffer_;
};

// If the frame is the note that starts such a file: how many frames came before it.
std::optional<uint64_t> frames_left_out(Bytes frame);

}  // namespace sluice
