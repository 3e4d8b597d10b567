// A core takes a script of packets: raw, with a right CRC, as handshakes, and sealed with the link's own key.
#include <fuzzer/FuzzedDataProvider.h>

#include <deque>

#include "stack/core/core.hpp"

namespace sluice {
namespace {

using Packet = std::vector<std::byte>;

class Session final : CompletionHandler {
 public:
  explicit Session(FuzzedDataProvider& input) : input_(input), encrypt_(input.ConsumeBool()) {
    regions_.add(0, {new_buffer(), 0, true, true});
    core_.expose(&regions_);
    const wire::Address victim = wire::decode_address(core_.address());
    const auto handshake = security::Handshake::initiate(peer_, victim.id, victim.secret, {1, 1472}, random_);
    hello_.assign(handshake.packet().begin(), handshake.packet().end());
    deliver(hello_);
    Packet welcome(space_.begin(), space_.begin() + wire::PacketView(space_).header().length);
    const security::Agreement agreement = handshake.finish(welcome).value();
    keys_.emplace(agreement.send, security::Epochs{});
    connection_ = agreement.peer_parameters.connection;
    peer_id_ = core_.add_peer(wire::encode(peer_.address()));
  }

  void step() {
    switch (input_.ConsumeIntegralInRange(0, 10)) {
      case 0: return deliver(take(200));
      case 1: return deliver(changed_hello());
      case 2:
        core_.set_time(now_ += 1us * (int64_t{1} << input_.ConsumeIntegralInRange(0, 16)));
        return deliver({});
      case 3: core_.send({peer_id_, new_buffer()}, input_.ConsumeBool()); return;
      case 4: core_.receive({{.ignore = input_.ConsumeBool() ? ~uint64_t{0} : 0}, new_buffer()}); return;
      case 5: std::ignore = input_.ConsumeIntegral<uint8_t>() == 1 && core_.close(); return;
      case 6:
        core_.access({.kind = Access::Kind::kRead, .peer = peer_id_, .result = new_buffer()}, false);
        return;
      default: return deliver(sealed());
    }
  }

 private:
  void on_sent(const Completion& /*completion*/) override {}
  void on_received(const Completion& /*completion*/) override {}

  Packet take(size_t most) {
    return input_.ConsumeBytes<std::byte>(input_.ConsumeIntegralInRange<size_t>(0, most));
  }

  // Each is a block of its own, so that the sanitizer sees a write past its end.
  MutableBytes new_buffer() { return buffers_.emplace_back(input_.ConsumeIntegral<uint16_t>() % 40'000); }

  Packet changed_hello() {
    Packet packet = hello_;
    const Packet change = take(8);
    copy_bytes(&packet[input_.ConsumeIntegralInRange<size_t>(0, packet.size() - 8)], change);
    wire::write_crc(packet);
    return packet;
  }

  // Near what a true peer would send, unless the input says otherwise.
  Packet sealed() {
    wire::Header header{.type = static_cast<wire::PacketType>(input_.ConsumeIntegralInRange(2, 7)),
                        .flags = encrypt_ ? wire::Header::kEncrypted : uint8_t{0},
                        .connection = connection_,
                        .ack = input_.ConsumeIntegral<uint8_t>(),
                        .number = number_ += input_.ConsumeIntegralInRange(0, 3)};
    const Packet body = take(255);
    uint32_t& offset = offsets_[static_cast<size_t>(wire::lane_of(header.type))];
    header.offset = offset + (input_.ConsumeBool() ? 0 : input_.ConsumeIntegral<int16_t>());
    if (header.offset == offset && wire::carries_data(header.type)) offset += body.size();
    Packet packet(wire::kOverhead + body.size());
    header.length = static_cast<uint16_t>(packet.size());
    store(packet.data(), header);
    copy_bytes(&packet[wire::kHeaderSize], body);
    if (input_.ConsumeBool()) {
      packet[input_.ConsumeIntegralInRange<size_t>(offsetof(wire::Header, ack), wire::kHeaderSize - 1)] =
          std::byte{input_.ConsumeIntegral<uint8_t>()};
    }
    keys_->seal(load<wire::Header>(packet.data()).number, packet);
    return packet;
  }

  void deliver(Packet packet) {
    PacketBuffer datagram{packet.data(), static_cast<uint32_t>(packet.size())};
    core_.flush_batches();
    core_.poll({{&datagram, 1}});
    for (int i = 0; i < 64 && core_.has_output(); i++) {
      PacketBuffer out{space_.data()};
      core_.transmit({&out, 1});
    }
  }

  FuzzedDataProvider& input_;
  bool encrypt_;
  uint8_t drawn_ = 0;
  security::Random random_ = [this](MutableBytes bytes) {
    std::fill(bytes.begin(), bytes.end(), std::byte{++drawn_});
  };
  std::deque<Packet> buffers_;
  Regions regions_;
  Counters counters_;
  core::Core core_{{.local = {1, 1},
                    .peer_timeout = 200ms,
                    .encrypt = encrypt_,
                    .random = random_,
                    .report = [](std::string_view) {}},
                   *this,
                   counters_};
  security::Identity peer_{{2, 2}, encrypt_, "", random_};
  std::optional<security::SendKeys> keys_;
  Packet hello_;
  Packet space_ = Packet(wire::kEthernetPacket);
  PeerId peer_id_ = 0;
  uint32_t connection_ = 0;
  uint64_t number_ = 0;
  std::array<uint32_t, 2> offsets_{};
  Time now_{};
};

}  // namespace
}  // namespace sluice

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  FuzzedDataProvider input(data, size);
  sluice::Session session(input);
  while (input.remaining_bytes() > 0) session.step();
  return 0;
}
