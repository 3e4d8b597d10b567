#pragma once

#include <fuzzer/FuzzedDataProvider.h>

#include <deque>

#include "stack/core/core.hpp"

namespace sluice::fuzz {

using Packet = std::vector<std::byte>;

enum class Step : uint8_t {
  kRawBytes,
  kChangedHello,
  kWait,
  kSend,
  kReceive,
  kClose,
  kRead,
  kWholePacket,
  kNextPacket,  // and the three values after it, as this step finds the most
};
inline constexpr int kLongestWait = 16;  // a wait is of 2^n microseconds

// A core with one connection, and a peer that has the connection's key and does whatever the input says.
// make_corpus.cpp writes inputs in the order in which this reads them.
class PacketSession final : CompletionHandler {
 public:
  explicit PacketSession(FuzzedDataProvider& input) : input_(input), encrypt_(input.ConsumeBool()) {
    regions_.add(0, {new_buffer(), 0, true, true});
    core_.expose(&regions_);
    const wire::Address victim = wire::decode_address(core_.address());
    const auto handshake = security::Handshake::initiate(peer_, victim.id, victim.secret, {1, 1472}, random_);
    hello_.assign(handshake.packet().begin(), handshake.packet().end());
    deliver(hello_);
    Packet welcome(space_.begin(), space_.begin() + wire::PacketView(space_).header().length);
    const security::Agreement agreement = handshake.finish(welcome).value();
    sent_ = 0;
    keys_.emplace(agreement.send, security::Epochs{});
    connection_ = agreement.peer_parameters.connection;
    peer_id_ = core_.add_peer(wire::encode(peer_.address()));
  }

  void step() {
    switch (static_cast<Step>(input_.ConsumeIntegralInRange(0, static_cast<int>(Step::kNextPacket) + 3))) {
      case Step::kRawBytes: return deliver(take(200));
      case Step::kChangedHello: return deliver(changed_hello());
      case Step::kWait:
        core_.set_time(now_ += 1us * (int64_t{1} << input_.ConsumeIntegralInRange(0, kLongestWait)));
        return deliver({});
      case Step::kSend: {
        const MutableBytes payload = new_buffer();
        core_.send({peer_id_, payload}, input_.ConsumeBool());
        return;
      }
      case Step::kReceive: {
        const MutableBytes buffer = new_buffer();
        core_.receive({{.ignore = input_.ConsumeBool() ? ~uint64_t{0} : 0}, buffer});
        return;
      }
      case Step::kClose: std::ignore = input_.ConsumeIntegral<uint8_t>() == 1 && core_.close(); return;
      case Step::kRead:
        core_.access({.kind = Access::Kind::kRead, .peer = peer_id_, .result = new_buffer()}, false);
        return;
      case Step::kWholePacket: return deliver(whole_packet());
      default: return deliver(next_packet());
    }
  }

  const Counters& counters() const { return counters_; }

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
  Packet next_packet() {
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

  // The input gives the header and the body, as a recording has them. next_packet() goes on from there.
  Packet whole_packet() {
    Packet packet = take(wire::kEthernetPacket - wire::kTagSize - wire::kCrcSize);
    packet.resize(std::max(packet.size(), wire::kHeaderSize) + wire::kTagSize + wire::kCrcSize);
    auto header = load<wire::Header>(packet.data());
    if (encrypt_) header.flags |= wire::Header::kEncrypted;
    header.connection = connection_;
    // This core's timers may have sent fewer packets than the recorded one's.
    if (input_.ConsumeBool()) header.ack = std::min(uint32_t{header.ack}, sent_);
    header.length = static_cast<uint16_t>(packet.size());
    store(packet.data(), header);
    number_ = header.number;
    if (wire::carries_data(header.type)) {
      offsets_[static_cast<size_t>(wire::lane_of(header.type))] =
          header.offset + packet.size() - wire::kOverhead - header.sack_size;
    }
    keys_->seal(number_, packet);
    return packet;
  }

  void deliver(Packet packet) {
    PacketBuffer datagram{packet.data(), static_cast<uint32_t>(packet.size())};
    core_.flush_batches();
    core_.poll({{&datagram, 1}});
    for (int i = 0; i < 64 && core_.has_output(); i++) {
      PacketBuffer out{space_.data()};
      sent_ += core_.transmit({&out, 1});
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
  security::Identity peer_{{{.socket = {2, 2}, .max_packet = wire::kEthernetPacket}}, encrypt_, "", random_};
  std::optional<security::SendKeys> keys_;
  Packet hello_;
  Packet space_ = Packet(wire::kEthernetPacket);
  PeerId peer_id_ = 0;
  uint32_t connection_ = 0;
  uint32_t sent_ = 0;  // by the core, since the handshake
  uint64_t number_ = 0;
  std::array<uint32_t, 2> offsets_{};
  Time now_{};
};

}  // namespace sluice::fuzz
