// Any file is read as a capture or a key log, or refused with an Error.
#include <sstream>

#include "base/error.hpp"
#include "pcap/read/keylog.hpp"
#include "tests/fuzz/inspection.hpp"

namespace {

using namespace sluice;

template <size_t Size>
std::string words(const std::array<uint32_t, Size>& values) {
  return {reinterpret_cast<const char*>(values.data()), sizeof values};
}

// Few random files would get past their first bytes.
const std::array<std::string, 9> kStarts = {
    "",
    words<6>({0xa1b2c3d4, 0x40002, 0, 0, 1 << 18, 1}),
    words<7>({0x0a0d0d0a, 28, 0x1a2b3c4d, 1, 0, 0, 28}),
    words<12>({0x0a0d0d0a, 28, 0x1a2b3c4d, 1, 0, 0, 28, 1, 20, 1, 0, 20}),
    words<2>({0x088b1f, 0}),  // gzip
    words<1>({0xfd2fb528}),   // zstd
    words<1>({0x184d2204}),   // lz4
    "[a:1] unrecognized payload type 9\n[a:1] base = 0x10, hdr = 0x3a\n[a:1] 0: 00 00 00 00 00 00 00 00 00 "
    "00 00 00 08 ",
    "SLUICE_LINK_1 10.0.0.1:1 10.0.0.2:2 0 1 clear " + std::string(64, 'a') + " " + std::string(62, 'b'),
};

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  if (size < 2) return 0;
  const size_t kind = data[0] % kStarts.size();
  std::string content = kStarts[kind] + std::string(data + 1, data + size);
  try {
    if (kind == kStarts.size() - 1) {
      std::istringstream text(content);
      for (const security::LinkSecrets& link : pcap::read_key_log(text, "log")) {
        if (security::parse_key_log_line(security::key_log_line(link)) != link) std::abort();
      }
      return 0;
    }
    const auto capture =
        pcap::open_capture(pcap::File(fmemopen(content.data(), content.size(), "rb")), "file");
    pcap::Inspection inspection;
    while (const auto record = capture->next()) inspection.add(*record);
    inspection.finish(capture->flaw());
  } catch (const Error&) {
    return 0;
  }
  return 0;
}
