#include "pcap/decode/fields.hpp"

#include "base/format.hpp"
#include "base/text.hpp"
#include "stack/wire/handshake.hpp"
#include "stack/wire/record.hpp"

namespace sluice::pcap {
namespace {

// The offset and size of a member.
#define SLUICE_PLACE(type, member) offsetof(type, member), sizeof(type::member)

// Lists little-endian fields from `base` on, leaving out those that were not captured.
struct Lister {
  Fields& fields;
  Bytes bytes;
  size_t base = 0;

  std::optional<uint64_t> read(size_t offset, size_t size) const {
    if (offset + size > bytes.size()) return std::nullopt;
    uint64_t value = 0;
    std::memcpy(&value, &bytes[offset], size);
    return value;
  }

  void text(std::string_view name, size_t offset, size_t size, std::string value) {
    fields.push_back({name, std::move(value), false, base + offset, size});
  }

  void number(std::string_view name, size_t offset, size_t size) {
    if (const auto value = read(offset, size))
      fields.push_back({name, std::to_string(*value), true, base + offset, size});
  }

  // Also for what JSON's readers would round.
  void hex(std::string_view name, size_t offset, size_t size) {
    if (const auto value = read(offset, size))
      text(name, offset, size, fmt::format("0x{:0{}x}", *value, 2 * size));
  }

  // Types count from 1.
  void type(size_t offset, std::initializer_list<const char*> names) {
    const auto value = read(offset, 1);
    if (!value) return;
    text("type", offset, 1, *value - 1 < names.size() ? names.begin()[*value - 1] : std::to_string(*value));
  }
};

void list_header(Lister list) {
  using wire::Header;
  list.number("version", SLUICE_PLACE(Header, version));
  list.type(offsetof(Header, type), {"hello", "welcome", "ack", "ping", "ordered", "bulk"});
  list.number("flags", SLUICE_PLACE(Header, flags));
  if (const auto flags = list.read(SLUICE_PLACE(Header, flags))) {
    unsigned bit = 0;
    for (const char* name :
         {"ack_now", "resend", "saw_duplicate", "encrypted", "pause", "marked", "timed", "no_ecn"}) {
      list.fields.push_back({name, std::to_string(*flags >> bit++ & 1), true});
    }
  }
  list.number("length", SLUICE_PLACE(Header, length));
  list.hex("connection", SLUICE_PLACE(Header, connection));
  list.number("ack", SLUICE_PLACE(Header, ack));
  list.number("number", SLUICE_PLACE(Header, number));
  list.number("floor_distance", SLUICE_PLACE(Header, floor_distance));
  list.number("ack_delay", SLUICE_PLACE(Header, ack_delay));
  list.number("ring_wait", SLUICE_PLACE(Header, ring_wait));
  list.number("sack_size", SLUICE_PLACE(Header, sack_size));
  list.number("offset", SLUICE_PLACE(Header, offset));
}

std::string runs_of(wire::SackView sack) {
  std::string runs;
  for (uint64_t bit = 0; bit < sack.span(); bit++) {
    const uint64_t number = sack.first() + bit;
    if (!sack.contains(number)) continue;
    if (!sack.contains(number - 1)) runs += fmt::format("{}{}-", runs.empty() ? "" : " ", number);
    if (!sack.contains(number + 1)) runs += std::to_string(number);
  }
  return runs;
}

void list_handshake(Lister list, const wire::PacketView& packet) {
  const std::vector<Locator> locators = wire::locators_in(packet);
  size_t offer = offsetof(wire::Welcome, offer);
  if (packet.header().type == wire::PacketType::kHello) {
    using wire::Hello;
    list.hex("responder", SLUICE_PLACE(Hello, responder));
    list.hex("initiator", SLUICE_PLACE(Hello, initiator));
    const auto hello = load<Hello>(list.bytes.data());
    if (locators.empty())
      list.text("reply_to", offsetof(Hello, reply_ipv4), 8,
                sluice::to_string(SocketAddress{hello.reply_ipv4, hello.reply_port}));
    offer = offsetof(Hello, offer);
  }
  list.hex("offered_connection", offer + SLUICE_PLACE(wire::TransportParameters, connection));
  list.number("max_frame", offer + SLUICE_PLACE(wire::TransportParameters, max_packet));
  std::string sockets;
  for (const Locator& each : locators)
    sockets += (sockets.empty() ? "" : " ") + sluice::to_string(each.socket);
  if (!locators.empty())
    list.text("reply_to", wire::fixed_size_of(packet), locators.size() * sizeof(Locator), sockets);
  if (const size_t size = wire::host_name_size_of(packet); size > 0)
    list.text("host", list.bytes.size() - size, size, as_text(wire::host_name_in(packet)));
}

Fields packet_fields(const Packet& packet) {
  Fields fields;
  Lister list{fields, packet.bytes};
  list.text("verdict", 0, 0, std::string(name_of(packet.verdict)));
  list_header(list);
  if (packet.verdict == Verdict::kOk) {
    const wire::PacketView view(packet.bytes);
    const size_t sack_size = packet.header->sack_size;
    if (sack_size > 0) list.text("sack", wire::kHeaderSize, sack_size, runs_of(view.sack()));
    const size_t size = view.payload().size();
    fields.push_back({"payload_size", std::to_string(size), true, wire::kHeaderSize + sack_size, size});
    if (is_handshake(packet.header->type)) list_handshake({fields, packet.payload, wire::kHeaderSize}, view);
  }
  if (packet.crc_holds) {
    const size_t crc = packet.bytes.size() - wire::kCrcSize;
    constexpr std::array kChecks = {"unchecked", "no_key", "good", "bad"};
    list.text("auth", crc - wire::kTagSize, wire::kTagSize, kChecks[static_cast<size_t>(packet.tag)]);
    list.hex("crc", crc, wire::kCrcSize);
  }
  return fields;
}

Fields record_fields(Bytes record, size_t base) {
  using namespace wire;
  Fields fields;
  Lister list{fields, record, base};
  list.type(0, {"eager", "request", "grant", "credit", "bye", "access", "reply", "data", "pull", "survey"});
  const auto type = load<RecordType>(record.data());
  if (type == RecordType::kEager) {
    list.number("size", SLUICE_PLACE(EagerRecord, size));
    list.hex("tag", SLUICE_PLACE(EagerRecord, tag));
  } else if (type == RecordType::kRequest) {
    list.hex("tag", SLUICE_PLACE(RequestRecord, tag));
    list.number("size", SLUICE_PLACE(RequestRecord, size));
    list.hex("transfer", SLUICE_PLACE(RequestRecord, transfer));
  } else if (type == RecordType::kGrant) {
    list.number("size", SLUICE_PLACE(GrantRecord, size));
    list.hex("transfer", SLUICE_PLACE(GrantRecord, transfer));
  } else if (type == RecordType::kData) {
    list.number("size", SLUICE_PLACE(DataRecord, size));
    list.hex("transfer", SLUICE_PLACE(DataRecord, transfer));
  } else if (type == RecordType::kPull) {
    list.hex("transfer", SLUICE_PLACE(PullRecord, transfer));
  } else if (type == RecordType::kCredit) {
    list.number("size", SLUICE_PLACE(CreditRecord, amount));
  } else if (type == RecordType::kAccess || type == RecordType::kReply || type == RecordType::kSurvey) {
    list.number("size", SLUICE_PLACE(ReplyRecord, size));
  }
  return fields;
}

}  // namespace

Fields usnic_fields(const UsnicFrame& frame) {
  Fields fields;
  if (frame.layout == nullptr) return fields;
  const UsnicLayout& layout = *frame.layout;
  Lister list{fields, frame.bytes};
  list.text("open_mpi", 0, 0, layout.name);
  list.number("rank", UsnicFrame::kRank, 4);
  list.hex("job", UsnicFrame::kJob, 4);
  list.number("pkt_seq", UsnicFrame::kSequence, 2);
  list.number("ack_seq", UsnicFrame::kAckSequence, 2);
  list.number("payload_len", UsnicFrame::kPayloadLength, 2);
  list.number("payload_type", layout.type, 1);
  list.number("ack_present", layout.ack_present, 1);
  list.number("tag", layout.tag, 1);
  if (frame.type() == UsnicFrame::kChunk) {
    list.number("chunk_id", layout.chunk, 4);
    list.number("chunk_size", layout.chunk + 4, 4);
    list.number("chunk_offset", layout.chunk + 8, 4);
  }
  return fields;
}

std::vector<Fields> FieldReader::records(const Packet& packet) {
  const wire::Header& header = *packet.header;
  if (lanes_.size() == kMaxFlows) lanes_.clear();
  Lane& lane = lanes_[header.connection];
  std::vector<Fields> found;
  for (size_t at = 0;
       (at = lane.next_record - header.offset) + wire::kRecordPrefixSize <= packet.payload.size();) {
    const size_t size = wire::record_size(&packet.payload[at]);
    if (size == 0) break;
    found.push_back(record_fields(packet.payload.subspan(at), wire::kHeaderSize + header.sack_size + at));
    lane.next_record += size;
  }
  // A first transmission that is not full took all that was queued, so a record starts where it ends.
  const auto end = static_cast<uint32_t>(header.offset + packet.payload.size());
  const bool is_behind = static_cast<int32_t>(lane.next_record - end) < 0;
  if (is_behind && header.length < lane.full_packet && !(header.flags & wire::Header::kResend))
    lane.next_record = end;
  lane.full_packet = std::max<uint32_t>(lane.full_packet, header.length);
  return found;
}

std::vector<PacketFields> FieldReader::read(const Frame& frame) {
  std::vector<PacketFields> packets;
  for (const Packet& packet : frame.packets) {
    packets.push_back({packet_fields(packet)});
    if (!packet.payload.empty() && packet.header->type == wire::PacketType::kOrdered)
      packets.back().records = records(packet);
  }
  return packets;
}

}  // namespace sluice::pcap
