#pragma once

#include <array>

#include "base/bytes.hpp"
#include "pcap/read/capture.hpp"

namespace sluice::pcap {

// Whether a file that starts so is one of gzip, zstd or lz4.
bool is_compressed(uint32_t magic);

// The plain bytes of such a file, a piece at a time. Files that were joined with `cat` read as one.
class Decompression {
 public:
  class Codec;

  Decompression(File source, uint32_t magic);
  Decompression(const Decompression&) = delete;
  ~Decompression();

  // Must be closed before this object ends.
  File open();

  // Why a read from that stream has failed, as words that follow the file's name. Empty if none has.
  std::string flaw() const { return has_failed_ ? flaw_ : ""; }

  std::optional<double> progress() const { return share_read(source_.get()); }

 private:
  ssize_t read(MutableBytes out);
  bool refill();

  File source_;
  std::unique_ptr<Codec> codec_;
  std::array<std::byte, 16 << 10> buffer_;
  Bytes input_;  // the part of the buffer that the codec has yet to take
  bool is_between_frames_ = false;
  std::string flaw_;
  bool has_failed_ = false;  // the reader has had all that came before the flaw
};

}  // namespace sluice::pcap
