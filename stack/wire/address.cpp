#include "stack/wire/address.hpp"

#include "base/error.hpp"
#include "stack/wire/packet.hpp"

namespace sluice::wire {
namespace {

struct Layout {
  static constexpr uint32_t kEncrypt = 1;
  static constexpr uint32_t kKeyFile = 2;
  static constexpr uint32_t kTraced = 4;
  static constexpr int kJobShift = 8;

  std::array<char, 3> magic = kMagic;
  uint8_t version = kVersion;
  uint32_t flags = 0;
  SocketAddress socket;
  EndpointId id = 0;
  Secret secret{};
  uint64_t key_check = 0;
  HostId host{};
};

}  // namespace

AddressBytes encode(const Address& address) {
  return std::bit_cast<AddressBytes>(Layout{
      .flags = (address.encrypt ? Layout::kEncrypt : 0) | (address.has_key_file ? Layout::kKeyFile : 0) |
               (address.traced ? Layout::kTraced : 0) | address.job << Layout::kJobShift,
      .socket = address.socket,
      .id = address.id,
      .secret = address.secret,
      .key_check = address.key_check,
      .host = address.host});
}

Address decode_address(const AddressBytes& bytes) {
  const auto layout = std::bit_cast<Layout>(bytes);
  if (layout.magic != kMagic) {
    throw Error("a peer's address is not a Sluice address; start every rank with `sluice run`");
  }
  if (layout.version != kVersion) {
    throw Error(
        "peer {} speaks protocol version {} and this rank version {}; install one Sluice version on all "
        "hosts",
        to_string(layout.socket), layout.version, kVersion);
  }
  return {.socket = layout.socket,
          .id = layout.id,
          .secret = layout.secret,
          .encrypt = (layout.flags & Layout::kEncrypt) != 0,
          .has_key_file = (layout.flags & Layout::kKeyFile) != 0,
          .key_check = layout.key_check,
          .host = layout.host,
          .job = layout.flags >> Layout::kJobShift,
          .traced = (layout.flags & Layout::kTraced) != 0};
}

}  // namespace sluice::wire
