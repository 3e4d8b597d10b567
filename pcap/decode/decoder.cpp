#include "pcap/decode/decoder.hpp"

namespace sluice::pcap {
namespace {

// Above what any kernel merges. A false length must not make work without end.
constexpr size_t kMaxMerged = 256;

std::optional<wire::Header> header_of(Bytes bytes) {
  if (bytes.size() < wire::kHeaderSize) return std::nullopt;
  return load<wire::Header>(bytes.data());
}

bool starts_as_ours(Bytes bytes) {
  constexpr size_t kSignatureSize = offsetof(wire::Header, type);
  return wire::check_packet(bytes.first(std::min(bytes.size(), kSignatureSize))) != wire::Verdict::kForeign;
}

// It gives away a tunnel that is not known, such as one over TCP.
bool holds_sluice_packet(Bytes bytes) {
  while (!bytes.empty()) {
    const void* magic = std::memchr(bytes.data(), wire::kMagic[0], bytes.size());
    if (magic == nullptr) break;
    bytes = bytes.subspan(static_cast<const std::byte*>(magic) - bytes.data());
    if (starts_as_ours(bytes) && wire::check_packet(bytes) == wire::Verdict::kOk) return true;
    bytes = bytes.subspan(1);
  }
  return false;
}

}  // namespace

std::string_view name_of(Protocol protocol) {
  return std::array{"sluice", "usnic", "other"}[static_cast<size_t>(protocol)];
}

std::string_view name_of(Verdict verdict) {
  constexpr std::array kNames = {"ok", "truncated", "bad_checksum", "bad_crc", "bad_auth", "malformed"};
  return kNames[static_cast<size_t>(verdict)];
}

const Frame& Decoder::decode(uint64_t number, const Record& record) {
  frame_.number = number;
  frame_.record = record;
  frame_.layers = strip(record);
  frame_.protocol = record.known_usnic ? Protocol::kUsnic : Protocol::kOther;
  frame_.packets.clear();
  frame_.unseen_packets = 0;
  frame_.usnic = {};
  if (frame_.layers.is_datagram) {
    if (!record.known_usnic) find_parts();
    if (frame_.packets.empty()) {
      find_usnic();
    } else {
      frame_.protocol = Protocol::kSluice;
    }
  }
  frame_.verdict = verdict();
  frame_.opaque = opaque();
  return frame_;
}

// Like a receiver, it stops at the first packet whose length cannot be trusted.
void Decoder::find_parts() {
  const Layers& layers = frame_.layers;
  const size_t uncaptured = layers.payload_length - layers.payload.size();
  if (tags_.has_keys()) opened_.assign(layers.payload.begin(), layers.payload.end());
  for (Bytes rest = layers.payload; !rest.empty();) {
    const auto header = header_of(rest);
    if (uncaptured > 0 && (!header || header->length > rest.size())) {
      if (frame_.packets.empty() && !starts_as_ours(rest)) return;
      frame_.packets.push_back({rest, header, Verdict::kTruncated});
      break;
    }
    const Packet packet = whole_packet(rest);
    if (frame_.packets.empty() && packet.verdict == Verdict::kMalformed && !starts_as_ours(rest)) return;
    frame_.packets.push_back(packet);
    if (!packet.crc_holds) return;
    rest = rest.subspan(packet.bytes.size());
  }
  // Merged packets have one size, but for the last.
  if (uncaptured == 0 || frame_.packets.empty()) return;
  const auto& first = frame_.packets.front().header;
  if (!first || first->length < wire::kOverhead) return;
  const size_t all = (layers.payload_length + first->length - 1) / first->length;
  const size_t seen = frame_.packets.size() - (frame_.packets.back().header ? 0 : 1);
  frame_.unseen_packets = std::min(all - std::min(all, seen), kMaxMerged);
}

Packet Decoder::whole_packet(Bytes rest) {
  Packet packet{rest, header_of(rest), Verdict::kMalformed};
  if (const wire::Verdict verdict = wire::check_packet(rest); verdict != wire::Verdict::kOk) {
    if (verdict == wire::Verdict::kBadCrc) packet.verdict = Verdict::kBadCrc;
    return packet;
  }
  wire::PacketView view(rest);
  packet.crc_holds = true;
  packet.bytes = view.bytes();
  if (tags_.has_keys() && !is_handshake(packet.header->type)) {
    const auto copy =
        std::span(opened_).subspan(rest.data() - frame_.layers.payload.data(), packet.bytes.size());
    packet.tag = tags_.open(frame_.layers.path.to, copy);
    view = wire::PacketView(copy);
  }
  if (packet.tag == TagCheck::kBad) {
    packet.verdict = Verdict::kBadAuth;
  } else if (view.well_formed()) {
    packet.verdict = Verdict::kOk;
    const bool encrypted = (packet.header->flags & wire::Header::kEncrypted) != 0;
    if (!encrypted || packet.tag == TagCheck::kGood) packet.payload = view.payload();
  }
  return packet;
}

void Decoder::find_usnic() {
  const Layers& layers = frame_.layers;
  const bool known =
      frame_.record.known_usnic || (!usnic_paths_.empty() && usnic_paths_.contains(layers.path));
  const auto usnic = decode_usnic(layers.payload, layers.payload_length, known);
  if (!usnic) return;
  frame_.protocol = Protocol::kUsnic;
  frame_.usnic = *usnic;
  if (usnic->well_formed && usnic_paths_.size() < kMaxFlows) usnic_paths_.insert(layers.path);
}

Verdict Decoder::verdict() const {
  const Layers& layers = frame_.layers;
  if (layers.ip_checksum == Checksum::kBad) return Verdict::kBadChecksum;
  if (layers.stop == StopReason::kMalformed) return Verdict::kMalformed;
  const auto flawed =
      std::ranges::find_if(frame_.packets, [](auto& packet) { return packet.verdict != Verdict::kOk; });
  // The CRC says more than the UDP checksum, which not every sender makes.
  if (flawed != frame_.packets.end() && flawed->verdict == Verdict::kBadCrc) return Verdict::kBadCrc;
  if (layers.udp_checksum == Checksum::kBad) return Verdict::kBadChecksum;
  if (flawed != frame_.packets.end()) return flawed->verdict;
  if (layers.stop == StopReason::kTruncated) return Verdict::kTruncated;
  if (frame_.protocol == Protocol::kUsnic && !frame_.usnic.well_formed) return Verdict::kMalformed;
  const bool is_snapped = frame_.record.bytes.size() < frame_.record.length;
  return is_snapped && !layers.is_datagram ? Verdict::kTruncated : Verdict::kOk;
}

Opaque Decoder::opaque() const {
  const Layers& layers = frame_.layers;
  if (frame_.protocol != Protocol::kOther || layers.ip_checksum == Checksum::kBad) return Opaque::kNone;
  if (layers.opaque == Opaque::kTruncated && layers.stop == StopReason::kFragment) return Opaque::kFragment;
  if (layers.opaque != Opaque::kNone) return layers.opaque;
  const Bytes payload = layers.is_datagram ? layers.payload : layers.tcp_segment;
  return holds_sluice_packet(payload) ? Opaque::kUnknownEncapsulation : Opaque::kNone;
}

}  // namespace sluice::pcap
