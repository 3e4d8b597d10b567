#pragma once

#include <map>
#include <memory>

#include "pcap/decode/layers.hpp"
#include "pcap/decode/tag_checker.hpp"
#include "pcap/replay/findings.hpp"
#include "pcap/replay/pcap_pipe.hpp"

namespace sluice::replay {

class Receiver;

// Passes captured frames through DPDK to the receive path of the endpoint that each was meant for.
class Replay {
 public:
  struct Destination {
    ReceiveStats stats;
    std::map<pcap::Socket, std::unique_ptr<Queue>> ports;  // one for each of its addresses
  };

  // Throws Error.
  Replay(std::span<const security::LinkSecrets> keys, Listener& listener);
  ~Replay();

  void add(const pcap::Record& record);
  // Reports what the capture has left incomplete.
  void finish();

  const std::map<pcap::Socket, Destination>& destinations() const { return destinations_; }
  const Skipped& skipped() const { return skipped_; }

 private:
  std::optional<pcap::Socket> receiver_of(const pcap::Layers& layers);
  pcap::Socket endpoint_at(const pcap::Socket& socket, Bytes datagram);
  void on_packet(const pcap::Socket& socket, ReceiveStats& stats, MutableBytes bytes, Time now);
  void on_handshake(const pcap::Socket& socket, const wire::PacketView& packet);
  Receiver& add_receiver(const security::LinkSecrets& link);

  Listener& listener_;
  PcapPipe pipe_;
  pcap::TagChecker tags_;
  std::map<pcap::ConnectionEnd, security::LinkSecrets> keys_;              // by receiver
  std::map<std::pair<pcap::Path, uint32_t>, pcap::Socket> usual_sockets_;  // by hosts and connection id
  std::map<pcap::Socket, pcap::Socket> endpoints_;                         // the first socket of each, by any
  std::map<pcap::Socket, Destination> destinations_;
  std::map<pcap::ConnectionEnd, std::unique_ptr<Receiver>> receivers_;
  Skipped skipped_;
};

}  // namespace sluice::replay
