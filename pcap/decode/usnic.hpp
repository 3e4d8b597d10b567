#pragma once

#include <optional>

#include "base/bytes.hpp"

// The frames of Open MPI's usNIC transport, as x86-64 sends them. They have no magic, version or CRC.
namespace sluice::pcap {

struct UsnicLayout {
  const char* name;  // the versions of Open MPI that use it
  size_t type;
  size_t ack_present;
  size_t tag;
  size_t header_size;
  size_t chunk;  // id, size and offset follow each other
  size_t chunk_header_size;
};

struct UsnicFrame {
  enum Type : uint8_t { kAck = 1, kFragment = 2, kChunk = 3 };
  // Offsets that all layouts share.
  static constexpr size_t kRank = 0;
  static constexpr size_t kJob = 4;
  static constexpr size_t kSequence = 8;
  static constexpr size_t kAckSequence = 10;
  static constexpr size_t kPayloadLength = 12;

  const UsnicLayout* layout = nullptr;  // null if not even a header is there
  Bytes bytes;
  bool well_formed = false;

  uint8_t type() const { return load<uint8_t>(&bytes[layout->type]); }
};

// `length` is that of the UDP payload on the wire. Unless it is `known` to be usNIC's, it has to look so.
std::optional<UsnicFrame> decode_usnic(Bytes payload, size_t length, bool known);

}  // namespace sluice::pcap
