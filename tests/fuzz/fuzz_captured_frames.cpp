// Any run of frames, on any link, is decoded, followed and reported.
#include <fuzzer/FuzzedDataProvider.h>
#include <pcap/dlt.h>

#include "stack/net/frames.hpp"
#include "tests/fuzz/inspection.hpp"

namespace {

using namespace sluice;

constexpr SocketAddress kOne{0x0a000001, 7000};
constexpr SocketAddress kOther{0x0a000002, 4789};
const security::LinkSecrets kKeys{kOne, kOther};

// Few random bytes would get past the headers, the CRC and the tag.
void make_sound(std::vector<std::byte>& bytes, FuzzedDataProvider& input) {
  static const security::Gcm key(security::epoch_key(kKeys.send, 0));
  const bool is_sluice = input.ConsumeBool();
  if (is_sluice) {
    bytes.resize(std::max(bytes.size(), wire::kHeaderSize) + wire::kTagSize + wire::kCrcSize);
    auto header = load<wire::Header>(bytes.data());
    header.magic = wire::kMagic;
    header.version = wire::kVersion;
    header.length = static_cast<uint16_t>(bytes.size());
    store(bytes.data(), header);
    security::seal_packet(key, bytes);
  }
  const bool forth = input.ConsumeBool();
  bytes.insert(bytes.begin(), net::kIpv4DatagramHeaders, {});
  net::write_synthetic_headers(bytes, forth ? kOne : kOther, forth ? kOther : kOne,
                               Bytes(bytes).subspan(net::kIpv4DatagramHeaders));
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  FuzzedDataProvider input(data, size);
  pcap::Inspection inspection(std::span(&kKeys, input.ConsumeBool() ? 1 : 0));
  while (input.remaining_bytes() > 0) {
    auto bytes = input.ConsumeBytes<std::byte>(input.ConsumeIntegral<uint8_t>());
    pcap::Record record{.time = Time(int64_t{input.ConsumeIntegral<uint16_t>()} << 20)};
    if (input.ConsumeBool()) {
      record.link_type =
          input.PickValueInArray({DLT_EN10MB, DLT_RAW, DLT_NULL, DLT_LINUX_SLL, DLT_LINUX_SLL2});
    } else {
      make_sound(bytes, input);
    }
    record.length = static_cast<uint32_t>(bytes.size());
    record.bytes =
        Bytes(bytes).first(bytes.size() - std::min<size_t>(bytes.size(), input.ConsumeIntegral<uint8_t>()));
    record.known_usnic = input.ConsumeBool();
    inspection.add(record);
    if (input.ConsumeBool()) inspection.next_source();
  }
  inspection.finish("");
  return 0;
}
