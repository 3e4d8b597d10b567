#include "pcap/replay/replay.hpp"

#include "base/error.hpp"
#include "pcap/decode/decoder.hpp"
#include "pcap/replay/receiver.hpp"
#include "stack/core/connection/datagram.hpp"
#include "stack/wire/handshake.hpp"

namespace sluice::replay {
namespace {

using pcap::Socket;
using pcap::socket_of;
using security::LinkSecrets;

LinkSecrets from_other_end(const LinkSecrets& link) {
  return {link.peer,    link.local, link.send_connection, link.receive_connection,
          link.encrypt, link.send,  link.receive};
}

// Of a well-formed HELLO.
pcap::ConnectionEnd initiator_of(const wire::PacketView& packet) {
  const auto hello = load<wire::Hello>(packet.payload().data());
  const std::vector<Locator> locators = wire::locators_in(packet);
  return {locators.empty() ? hello.reply_port : locators.front().socket.port, hello.offer.connection};
}

}  // namespace

Replay::Replay(std::span<const LinkSecrets> keys, Listener& listener) : listener_(listener), tags_(keys) {
  for (const LinkSecrets& logged : keys) {
    for (const LinkSecrets& link : {logged, from_other_end(logged)}) {
      keys_[{link.local.port, link.receive_connection}] = link;
    }
  }
}

Replay::~Replay() = default;

void Replay::add(const pcap::Record& record) {
  const pcap::Layers layers = pcap::strip(record);
  const bool is_cut = record.bytes.size() < record.length || layers.is_cut_by_tunnel;
  if (is_cut && (!layers.is_datagram || layers.payload.size() < layers.payload_length)) {
    skipped_.snapped++;
    return;
  }
  const std::optional<Socket> socket = receiver_of(layers);
  if (!socket || !pipe_.put(record.time, layers.ip_packet)) {
    (socket ? skipped_.too_long : skipped_.unrelated)++;
    return;
  }
  Destination& destination = destinations_[endpoint_at(*socket, layers.payload)];
  std::unique_ptr<Queue>& port = destination.ports[*socket];
  if (!port) port = pipe_.open_port(pcap::address_of(*socket), destination.stats.counters);
  for (const PacketBuffer& datagram : port->receive().packets) {
    core::for_each_packet(
        datagram, destination.stats.counters, [](const wire::PacketView&) { return false; },
        [&](MutableBytes packet, bool) { on_packet(*socket, destination.stats, packet, record.time); });
  }
}

// An endpoint shows itself by a valid packet to its socket. No CRC covers the UDP header, so a packet to a
// new port goes where its connection's packets went before, and is dropped there.
std::optional<Socket> Replay::receiver_of(const pcap::Layers& layers) {
  const Socket& to = layers.path.to;
  if (to.version == 0 || !layers.has_ports) return std::nullopt;
  const bool is_known = endpoints_.contains(to);
  // IPv6 has no checksum but UDP's for its addresses.
  if ((to.version == 4 ? layers.ip_checksum : layers.udp_checksum) == pcap::Checksum::kBad ||
      wire::check_packet(layers.payload) != wire::Verdict::kOk) {
    return is_known ? std::optional(to) : std::nullopt;
  }
  const wire::Header header = wire::PacketView(layers.payload).header();
  if (header.type == wire::PacketType::kHello) return to;  // it has no connection id
  if (usual_sockets_.size() > pcap::kMaxFlows) usual_sockets_.clear();
  const Socket usual =
      usual_sockets_.try_emplace({layers.path.hosts(), uint32_t{header.connection}}, to).first->second;
  return is_known ? to : usual;
}

// The key log names an endpoint by its first address. The first packet to any other one is a valid one.
Socket Replay::endpoint_at(const Socket& socket, Bytes datagram) {
  const auto [known, is_new] = endpoints_.try_emplace(socket, socket);
  if (!is_new || wire::check_packet(datagram) != wire::Verdict::kOk) return known->second;
  if (endpoints_.size() > pcap::kMaxFlows) {
    throw Error("the capture has more than {} endpoints; filter it down to those of one job",
                pcap::kMaxFlows);
  }
  const wire::PacketView packet(datagram);
  const bool is_hello = packet.header().type == wire::PacketType::kHello && packet.well_formed();
  const auto link =
      keys_.find(is_hello ? initiator_of(packet)
                          : pcap::ConnectionEnd{socket.port, uint32_t{packet.header().connection}});
  if (link != keys_.end()) known->second = socket_of(is_hello ? link->second.peer : link->second.local);
  // A HELLO whose port was damaged is for nobody.
  if (known->second.port != socket.port) known->second = socket;
  return known->second;
}

void Replay::on_packet(const Socket& socket, ReceiveStats& stats, MutableBytes bytes, Time now) {
  const wire::PacketView packet(bytes);
  const bool is_handshake = pcap::is_handshake(packet.header().type);
  const auto receiver = receivers_.find({socket.port, uint32_t{packet.header().connection}});
  if (!is_handshake && receiver != receivers_.end()) return receiver->second->on_packet(bytes, now);

  const pcap::TagCheck tag = is_handshake ? pcap::TagCheck::kUnchecked : tags_.open(socket, bytes);
  if (tag == pcap::TagCheck::kBad) {
    stats.counters.drop_auth++;
  } else if (!packet.well_formed()) {
    stats.counters.drop_malformed++;
  } else if (is_handshake) {
    stats.handshakes++;
    on_handshake(socket, packet);
  } else {
    (tag == pcap::TagCheck::kGood ? stats.mid_stream : stats.keyless)++;
  }
}

// Either handshake packet shows that the capture has the connection from its start, and names the initiator's
// end.
void Replay::on_handshake(const Socket& socket, const wire::PacketView& packet) {
  const pcap::ConnectionEnd name =
      packet.header().type == wire::PacketType::kHello
          ? initiator_of(packet)
          : pcap::ConnectionEnd{socket.port, uint32_t{packet.header().connection}};
  const auto link = keys_.find(name);
  if (link == keys_.end() || receivers_.contains(name)) return;
  Receiver& initiator = add_receiver(link->second);
  initiator.pair_with(add_receiver(from_other_end(link->second)));
}

Receiver& Replay::add_receiver(const LinkSecrets& link) {
  const Socket socket = socket_of(link.local);
  auto& receiver = receivers_[{socket.port, link.receive_connection}];
  if (receiver) {
    throw Error("the key log gives {} one connection id twice; give the file that this job wrote",
                to_string(link.local));
  }
  receiver = std::make_unique<Receiver>(link, destinations_[socket].stats, listener_);
  return *receiver;
}

void Replay::finish() {
  for (const auto& [name, receiver] : receivers_) receiver->finish();
}

}  // namespace sluice::replay
