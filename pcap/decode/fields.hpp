#pragma once

#include <unordered_map>

#include "pcap/decode/decoder.hpp"

// The named fields of a frame. pcap/sluice.lua gives Sluice's the same names.
namespace sluice::pcap {

struct Field {
  std::string_view name;
  std::string value;  // a number, or words of our own: never bytes of the capture
  bool is_number = false;
  size_t offset = 0;  // in its Sluice packet or usNIC frame
  size_t size = 0;    // 0 if it is worked out, not read
};

using Fields = std::vector<Field>;

struct PacketFields {
  Fields header;
  std::vector<Fields> records;
};

Fields usnic_fields(const UsnicFrame& frame);

// Records run across packets, so this must see a capture's frames in order. After a gap it lists none until
// it is sure where one starts.
class FieldReader {
 public:
  // One for each of the frame's packets.
  std::vector<PacketFields> read(const Frame& frame);

 private:
  struct Lane {
    uint32_t next_record = 0;
    uint32_t full_packet = wire::kMinPacket;
  };

  std::vector<Fields> records(const Packet& packet);

  std::unordered_map<uint32_t, Lane> lanes_;  // by connection id
};

}  // namespace sluice::pcap
