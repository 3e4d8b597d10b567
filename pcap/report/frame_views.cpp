#include "pcap/report/frame_views.hpp"

#include "base/format.hpp"
#include "pcap/analyse/symptoms.hpp"
#include "pcap/report/wording.hpp"
#include "stack/net/views.hpp"

namespace sluice::pcap {
namespace {

std::string time_text(Time time) { return fmt::format("{}.{:09}", time / 1s, (time % 1s).count()); }

std::string_view name_of(Checksum checksum) {
  return std::array{"absent", "good", "offloaded", "bad"}[static_cast<size_t>(checksum)];
}

// Adds a comma, unless this is the first of an object or an array.
std::string& next_in(std::string& json) {
  if (json.back() != '{' && json.back() != '[') json += ',';
  return json;
}

// Leaves the object open. Nothing in a Field needs escaping.
void open_object(std::string& json, const Fields& fields) {
  json += '{';
  for (const Field& field : fields) {
    const char* quote = field.is_number ? "" : "\"";
    next_in(json)
        .append("\"")
        .append(field.name)
        .append("\":")
        .append(quote)
        .append(field.value)
        .append(quote);
  }
}

void add_packets(std::string& json, const std::vector<PacketFields>& packets) {
  json += R"(,"sluice":[)";
  for (const PacketFields& packet : packets) {
    open_object(next_in(json), packet.header);
    if (!packet.records.empty()) json += R"(,"records":[)";
    for (const Fields& record : packet.records) {
      open_object(next_in(json), record);
      json += '}';
    }
    json += packet.records.empty() ? "}" : "]}";
  }
  json += ']';
}

std::string in_hex(Bytes bytes, std::string_view separator) {
  std::string text;
  for (const std::byte value : bytes) {
    text += fmt::format("{}{:02x}", text.empty() ? "" : separator, std::to_integer<unsigned>(value));
  }
  return text;
}

std::string ip_at(Bytes header, uint16_t version, size_t offset) {
  Socket socket{.version = version};
  std::memcpy(socket.ip.data(), &header[offset], version == 4 ? 4 : 16);
  return ip_text(socket);
}

std::string details_of(Header header, Bytes bytes) {
  const auto word = [&](size_t offset) { return net::load_be16(&bytes[offset]); };
  switch (header) {
    case Header::kEthernet: return in_hex(bytes.subspan(6, 6), ":") + " > " + in_hex(bytes.first(6), ":");
    case Header::kIpv4:
      return fmt::format("{} > {}, length {}", ip_at(bytes, 4, 12), ip_at(bytes, 4, 16), word(2));
    case Header::kIpv6: return ip_at(bytes, 6, 8) + " > " + ip_at(bytes, 6, 24);
    case Header::kUdp: return fmt::format("{} > {}, length {}", word(0), word(2), word(4));
    case Header::kVlan: return fmt::format("id {}, priority {}", word(0) & 0xfff, word(0) >> 13);
    case Header::kGre: return fmt::format("carries 0x{:04x}", word(2));
    case Header::kErspan2:
    case Header::kErspan3: return fmt::format("session {}", word(2) & 0x3ff);
    case Header::kMpls: return fmt::format("label {}", net::load_be32(bytes.data()) >> 12);
    case Header::kGeneve:
    case Header::kVxlanGpe:
    case Header::kVxlan: return fmt::format("network {}", net::load_be32(&bytes[4]) >> 8);
    default: return "";
  }
}

std::string row(Bytes frame, size_t offset, size_t size, std::string_view name, std::string_view value) {
  constexpr size_t kShown = 8;
  const std::string bytes =
      in_hex(frame.subspan(offset, std::min(size, kShown)), " ") + (size > kShown ? " .." : "");
  return fmt::format("{:4}  {:26}  {:20} {}\n", size > 0 ? fmt::format("{:04x}", offset) : "", bytes, name,
                     value);
}

std::string rows(Bytes frame, Bytes packet, const Fields& fields, std::string_view indent) {
  std::string text;
  for (const Field& field : fields) {
    text += row(frame, packet.data() - frame.data() + field.offset, field.size,
                fmt::format("{}{}", indent, field.name), field.value);
  }
  return text;
}

std::string hex_dump(Bytes bytes) {
  std::string text;
  for (size_t offset = 0; offset < bytes.size(); offset += 16) {
    const Bytes line = bytes.subspan(offset, std::min<size_t>(16, bytes.size() - offset));
    text += fmt::format("{:04x}  {:47}  ", offset, in_hex(line, " "));
    for (const std::byte value : line) {
      const auto letter = static_cast<char>(value);
      text += letter >= ' ' && letter <= '~' ? letter : '.';
    }
    text += '\n';
  }
  return text;
}

}  // namespace

std::string json_line(const Frame& frame, const std::vector<PacketFields>& packets, size_t file) {
  const Layers& layers = frame.layers;
  std::string json = fmt::format(R"({{"frame":{},"encap":[)", frame.number);
  for (const Layers::Place& place : layers.headers()) {
    if (is_encapsulation(place.header)) next_in(json) += fmt::format("\"{}\"", name_of(place.header));
  }
  json += ']';
  const Path& path = layers.path;
  if (path.from.version != 0)
    json += fmt::format(R"(,"src":"{}","dst":"{}")", ip_text(path.from), ip_text(path.to));
  if (layers.has_ports) json += fmt::format(R"(,"sport":{},"dport":{})", path.from.port, path.to.port);
  json += fmt::format(R"(,"protocol":"{}","verdict":"{}","time":{},"length":{})", name_of(frame.protocol),
                      name_of(frame.verdict), time_text(frame.record.time), frame.record.length);
  if (frame.opaque != Opaque::kNone) json += fmt::format(R"(,"opaque":"{}")", name_of(frame.opaque));
  if (file != 0) json += fmt::format(R"(,"file":{})", file);
  if (layers.is_datagram) json += fmt::format(R"(,"udp_checksum":"{}")", name_of(layers.udp_checksum));
  if (!packets.empty()) add_packets(json, packets);
  if (frame.protocol == Protocol::kUsnic) {
    open_object(json += R"(,"usnic":)", usnic_fields(frame.usnic));
    json += '}';
  }
  return json + "}\n";
}

std::string frame_page(const Frame& frame, const std::vector<PacketFields>& packets) {
  const Bytes bytes = frame.record.bytes;
  const Layers& layers = frame.layers;
  std::string text =
      fmt::format("Frame {} at {}: {} of {} bytes, {}, {}\n", frame.number, time_text(frame.record.time),
                  bytes.size(), frame.record.length, name_of(frame.protocol), name_of(frame.verdict));
  if (layers.is_datagram) {
    text +=
        fmt::format("Checksums: IP {}, UDP {}\n", name_of(layers.ip_checksum), name_of(layers.udp_checksum));
  }
  if (frame.opaque != Opaque::kNone)
    text += fmt::format("It could not be looked into: {}\n", name_of(frame.opaque));
  if (const auto symptom = symptom_of(frame)) {
    const Explanation& explanation = explain(*symptom);
    text += fmt::format("{}: {}\n{}", name_of(explanation.origin), counted(1, explanation.what),
                        wrapped(explanation.why, "  "));
  }
  text += '\n';
  for (const auto& [header, offset, size] : layers.headers()) {
    text += row(bytes, offset, size, name_of(header), details_of(header, bytes.subspan(offset, size)));
  }
  for (size_t i = 0; i < packets.size(); i++) {
    const Bytes packet = frame.packets[i].bytes;
    text +=
        rows(bytes, packet, {{.name = "sluice", .size = std::min(wire::kMagic.size(), packet.size())}}, "");
    text += rows(bytes, packet, packets[i].header, "  ");
    for (const Fields& record : packets[i].records) text += rows(bytes, packet, record, "  record ");
  }
  if (frame.usnic.layout != nullptr) {
    text += row(bytes, 0, 0, "usnic", "") + rows(bytes, frame.usnic.bytes, usnic_fields(frame.usnic), "  ");
  }
  return text + '\n' + hex_dump(bytes);
}

}  // namespace sluice::pcap
