#pragma once

#include <cstdio>
#include <memory>
#include <optional>
#include <string>

#include "base/bytes.hpp"
#include "base/time.hpp"

namespace sluice::pcap {

// One captured frame. Its bytes are on loan until the next is read.
struct Record {
  Time time{};        // since 1970; 0 if the capture has none
  int link_type = 1;  // one of libpcap's DLT_ values
  Bytes bytes;
  uint32_t length = 0;       // on the wire
  bool known_usnic = false;  // it comes from a console dump of Open MPI's usNIC transport
};

// Seconds since 1970 that a Record can hold, so that sums and differences of times cannot overflow.
inline constexpr int64_t kMaxSeconds = int64_t{1} << 32;

class Capture {
 public:
  virtual ~Capture() = default;

  // Empty at the end.
  virtual std::optional<Record> next() = 0;

  // After the end: why it came early, as words that follow the capture's name. Empty if it is whole.
  virtual std::string flaw() const = 0;

  // From 0 to 1, if the size is known.
  virtual std::optional<double> progress() const { return std::nullopt; }
};

struct CloseFile {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, CloseFile>;

// Reads pcap, pcapng or usNIC console dumps, plain or compressed; "-" is standard input. Both throw Error.
std::unique_ptr<Capture> open_capture(const std::string& path);
std::unique_ptr<Capture> open_capture(File file, const std::string& name);

// Whether the file has the magic number of pcap or pcapng, once unpacked.
bool starts_as_capture(const std::string& path);

// Ends when `stop` returns true, which it is asked several times a second. Throws Error.
std::unique_ptr<Capture> open_interface(const std::string& interface, bool (*stop)());

// How much of a plain file has been read.
std::optional<double> share_read(std::FILE* file);

}  // namespace sluice::pcap
