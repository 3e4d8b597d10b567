#include "pcap/read/capture.hpp"

#include <pcap.h>
#include <poll.h>
#include <stdio_ext.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "base/text.hpp"
#include "driver/host/descriptor.hpp"
#include "pcap/decode/layers.hpp"
#include "pcap/read/compression.hpp"
#include "pcap/read/console_dump.hpp"
#include "pcap/read/pcapng.hpp"

namespace sluice::pcap {
namespace {

using Handle = std::unique_ptr<pcap_t, decltype(&pcap_close)>;
using ErrorText = std::array<char, PCAP_ERRBUF_SIZE>;

// Few system calls, and still within the second-level cache.
constexpr size_t kReadSize = 128 << 10;

class LibpcapCapture : public Capture {
 public:
  LibpcapCapture(Handle handle, const std::string& name)
      : handle_(std::move(handle)),
        link_type_(pcap_datalink(handle_.get())),
        tick_(pcap_get_tstamp_precision(handle_.get()) == PCAP_TSTAMP_PRECISION_NANO ? 1ns : 1us) {
    if (is_known_link(link_type_)) return;
    throw Error(
        "{} has link type {} ({}), which cannot be read; capture on an Ethernet interface or on `any`", name,
        link_type_, pcap_datalink_val_to_description_or_dlt(link_type_));
  }

  std::optional<Record> next() override {
    pcap_pkthdr* header = nullptr;
    const u_char* data = nullptr;
    const int status = pcap_next_ex(handle_.get(), &header, &data);
    if (status == PCAP_ERROR) flaw_ = "is cut off or damaged: " + in_quotes(pcap_geterr(handle_.get()));
    if (status != 1) return std::nullopt;
    const std::chrono::seconds seconds(static_cast<uint32_t>(header->ts.tv_sec));
    return Record{seconds + static_cast<uint32_t>(header->ts.tv_usec) * tick_, link_type_,
                  std::as_bytes(std::span(data, header->caplen)), header->len};
  }

  std::string flaw() const override { return flaw_; }

  std::optional<double> progress() const override {
    std::FILE* file = pcap_file(handle_.get());
    return file == nullptr ? std::nullopt : share_read(file);
  }

 protected:
  pcap_t* handle() const { return handle_.get(); }

 private:
  Handle handle_;
  int link_type_;
  Duration tick_;
  std::string flaw_;
};

class LiveCapture final : public LibpcapCapture {
 public:
  LiveCapture(Handle handle, const std::string& name, bool (*stop)())
      : LibpcapCapture(std::move(handle), name), stop_(stop) {}

  std::optional<Record> next() override {
    while (!stop_()) {
      if (auto record = LibpcapCapture::next()) return record;
      if (!LibpcapCapture::flaw().empty()) break;
      pollfd readable{pcap_get_selectable_fd(handle()), POLLIN, 0};
      poll(&readable, 1, 100);
    }
    return std::nullopt;
  }

  std::string flaw() const override {
    pcap_stat stats{};
    if (pcap_stats(handle(), &stats) != 0 || stats.ps_drop == 0) return LibpcapCapture::flaw();
    return fmt::format("lacks {} frames that came faster than they were read", stats.ps_drop);
  }

 private:
  bool (*stop_)();
};

// Leaves them to be read again, also from a pipe.
uint32_t first_four_bytes(std::FILE* file, const std::string& name) {
  std::array<unsigned char, 4> start{};
  size_t count = std::fread(start.data(), 1, start.size(), file);
  if (std::ferror(file) != 0) throw Error("cannot read {}: {}; name a capture file", name, error_text());
  if (count == 0) throw Error("{} is empty; take the capture again", name);
  while (count > 0) std::ungetc(start[--count], file);
  return std::bit_cast<uint32_t>(start);
}

bool is_classic(uint32_t magic) {
  constexpr std::array<uint32_t, 3> kMagics = {0xa1b2c3d4, 0xa1b23c4d, 0xa1b2cd34};
  return std::ranges::any_of(kMagics,
                             [&](uint32_t m) { return magic == m || magic == __builtin_bswap32(m); });
}

std::unique_ptr<Capture> open_plain(File file, const std::string& name) {
  __fsetlocking(file.get(), FSETLOCKING_BYCALLER);
  const uint32_t magic = first_four_bytes(file.get(), name);
  if (magic == kPcapngMagic) return read_pcapng(std::move(file), name);
  if (!is_classic(magic)) return read_console_dumps(std::move(file), name);
  ErrorText error{};
  Handle handle(
      pcap_fopen_offline_with_tstamp_precision(file.get(), PCAP_TSTAMP_PRECISION_NANO, error.data()),
      pcap_close);
  if (!handle) throw Error("cannot read {}: {}; take the capture again", name, in_quotes(error.data()));
  std::ignore = file.release();  // libpcap closes it
  return std::make_unique<LibpcapCapture>(std::move(handle), name);
}

// Where the compression is flawed, that says more than what the reader of the format makes of it.
class CompressedCapture final : public Capture {
 public:
  CompressedCapture(File file, uint32_t magic, const std::string& name) : plain_(std::move(file), magic) {
    try {
      File stream = plain_.open();
      std::setvbuf(stream.get(), buffer_.data(), _IOFBF, buffer_.size());
      inner_ = open_plain(std::move(stream), name);
    } catch (const Error&) {
      if (plain_.flaw().empty()) throw;
      throw Error("{} {}; no frame could be read", name, plain_.flaw());
    }
  }

  std::optional<Record> next() override { return inner_->next(); }
  std::string flaw() const override { return plain_.flaw().empty() ? inner_->flaw() : plain_.flaw(); }
  std::optional<double> progress() const override { return plain_.progress(); }

 private:
  Decompression plain_;
  std::array<char, kReadSize> buffer_;
  std::unique_ptr<Capture> inner_;
};

}  // namespace

std::unique_ptr<Capture> open_capture(File file, const std::string& name) {
  const uint32_t magic = first_four_bytes(file.get(), name);
  if (is_compressed(magic)) return std::make_unique<CompressedCapture>(std::move(file), magic, name);
  return open_plain(std::move(file), name);
}

bool starts_as_capture(const std::string& path) try {
  File file(std::fopen(path.c_str(), "rbe"));
  if (!file) return false;
  uint32_t magic = first_four_bytes(file.get(), path);
  if (is_compressed(magic))
    magic = first_four_bytes(Decompression(std::move(file), magic).open().get(), path);
  return magic == kPcapngMagic || is_classic(magic);
} catch (const Error&) {
  return false;
}

std::unique_ptr<Capture> open_capture(const std::string& path) {
  // The stream must end before its buffer does.
  struct Buffered final : Capture {
    std::optional<Record> next() override { return inner->next(); }
    std::string flaw() const override { return inner->flaw(); }
    std::optional<double> progress() const override { return inner->progress(); }
    alignas(64) std::array<char, kReadSize> buffer;  // or the kernel copies into it at a quarter of the speed
    std::unique_ptr<Capture> inner;
  };
  const std::string name = path == "-" ? "standard input" : in_quotes(path);
  auto capture = std::make_unique<Buffered>();
  File file(path == "-" ? fdopen(dup(STDIN_FILENO), "rb") : std::fopen(path.c_str(), "rbe"));
  if (!file) throw Error("cannot open {}: {}; check the path and its permissions", name, error_text());
  std::setvbuf(file.get(), capture->buffer.data(), _IOFBF, kReadSize);
  capture->inner = open_capture(std::move(file), name);
  return capture;
}

std::unique_ptr<Capture> open_interface(const std::string& interface, bool (*stop)()) {
  const std::string name = in_quotes(interface);
  ErrorText error{};
  Handle handle(pcap_create(interface.c_str(), error.data()), pcap_close);
  if (!handle) throw Error("cannot listen on {}: {}; see `ip link`", name, in_quotes(error.data()));
  pcap_set_promisc(handle.get(), 1);  // a mirror port's frames are addressed to others
  pcap_set_timeout(handle.get(), 20);
  pcap_set_buffer_size(handle.get(), 64 << 20);
  pcap_set_tstamp_precision(handle.get(), PCAP_TSTAMP_PRECISION_NANO);
  if (const int status = pcap_activate(handle.get()); status < 0) {
    throw Error("cannot listen on {}: {}; {}", name, pcap_statustostr(status),
                status == PCAP_ERROR_PERM_DENIED ? "run as root or with CAP_NET_RAW" : "see `ip link`");
  }
  pcap_setnonblock(handle.get(), 1, error.data());
  return std::make_unique<LiveCapture>(std::move(handle), name, stop);
}

std::optional<double> share_read(std::FILE* file) {
  struct stat status{};
  if (fstat(fileno(file), &status) != 0 || !S_ISREG(status.st_mode) || status.st_size == 0)
    return std::nullopt;
  return static_cast<double>(ftello(file)) / static_cast<double>(status.st_size);
}

}  // namespace sluice::pcap
