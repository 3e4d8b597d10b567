#include "pcap/replay/replay.hpp"

#include <arpa/inet.h>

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

SocketAddress address_of(const Socket& socket) {
  return {ntohl(load<uint32_t>(bytes_of(socket.ip).data())), socket.port};
}

}  // namespace

Replay::Replay(std::span<const LinkSecrets> keys, Listener& listener) : listener_(listener), tags_(keys) {
  for (const LinkSecrets& logged : keys) {
    for (const LinkSecrets& link : {logged, from_other_end(logged)}) {
      keys_[{socket_of(link.local), link.receive_connection}] = link;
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
  Destination& destination = destination_at(*socket);
  for (const PacketBuffer& datagram : destination.port->receive().packets) {
    core::for_each_packet(
        datagram, destination.stats.counters, [](const wire::PacketView&) { return false; },
        [&](MutableBytes packet, bool) { on_packet(*socket, destination.stats, packet, record.time); });
  }
}

// An endpoint shows itself by a valid packet to its socket. No CRC covers the UDP header, so a packet to a
// new port goes where its connection's packets went before, and is dropped there.
std::optional<Socket> Replay::receiver_of(const pcap::Layers& layers) {
  const auto& [from, to] = layers.path;
  if (to.version != 4 || !layers.has_ports) return std::nullopt;
  const bool is_known = destinations_.contains(to);
  if (layers.ip_checksum == pcap::Checksum::kBad ||
      wire::check_packet(layers.payload) != wire::Verdict::kOk) {
    return is_known ? std::optional(to) : std::nullopt;
  }
  const wire::Header header = wire::PacketView(layers.payload).header();
  if (header.type == wire::PacketType::kHello) return to;  // it has no connection id
  if (usual_sockets_.size() > pcap::kMaxFlows) usual_sockets_.clear();
  const Socket usual = usual_sockets_.try_emplace({from, uint32_t{header.connection}}, to).first->second;
  return is_known ? to : usual;
}

Replay::Destination& Replay::destination_at(const Socket& socket) {
  Destination& destination = destinations_[socket];
  if (destinations_.size() > pcap::kMaxFlows) {
    throw Error("the capture has more than {} endpoints; filter it down to those of one job",
                pcap::kMaxFlows);
  }
  if (!destination.port) destination.port = pipe_.open_port(address_of(socket), destination.stats.counters);
  return destination;
}

void Replay::on_packet(const Socket& socket, ReceiveStats& stats, MutableBytes bytes, Time now) {
  const wire::PacketView packet(bytes);
  const bool is_handshake = pcap::is_handshake(packet.header().type);
  const auto receiver = receivers_.find({socket, uint32_t{packet.header().connection}});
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
  LinkName name{socket, uint32_t{packet.header().connection}};
  if (packet.header().type == wire::PacketType::kHello) {
    const auto hello = load<wire::Hello>(packet.payload().data());
    name = {socket_of(hello.reply_to), hello.offer.connection};
  }
  const auto link = keys_.find(name);
  if (link == keys_.end() || receivers_.contains(name)) return;
  Receiver& initiator = add_receiver(link->second);
  initiator.pair_with(add_receiver(from_other_end(link->second)));
}

Receiver& Replay::add_receiver(const LinkSecrets& link) {
  const Socket socket = socket_of(link.local);
  auto& receiver = receivers_[{socket, link.receive_connection}];
  if (receiver) {
    throw Error("the key log gives {} one connection id twice; give the file that this job wrote",
                to_string(link.local));
  }
  receiver = std::make_unique<Receiver>(link, destination_at(socket).stats, listener_);
  return *receiver;
}

void Replay::finish() {
  for (const auto& [name, receiver] : receivers_) receiver->finish();
}

}  // namespace sluice::replay
