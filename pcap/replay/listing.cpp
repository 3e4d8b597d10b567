#include "pcap/replay/listing.hpp"

#include "base/format.hpp"
#include "base/text.hpp"

namespace sluice::replay {
namespace {

std::string fields_of(const Message& message) {
  const Envelope& envelope = message.envelope;
  std::string text = envelope.untagged ? "untagged" : fmt::format("tag={:#x}", envelope.tag);
  if (envelope.has_data) text += fmt::format(" data={:#x}", envelope.data);
  text += fmt::format(" size={}", message.size);
  if (message.received != message.size) text += fmt::format(" received={}", message.received);
  return text;
}

}  // namespace

void Listing::move_to(uint64_t frame, Time time) {
  frame_ = frame;
  start_ = start_.value_or(time);
  elapsed_ = time - *start_;
}

void Listing::add_line(SocketAddress from, SocketAddress to, std::string_view what) {
  text_ += fmt::format("{} {:.6f} {} > {} {}\n", frame_, to_seconds(elapsed_), to_string(from), to_string(to),
                       what);
}

void Listing::on_delivered(const Message& message) {
  add_line(message.from, message.to,
           fmt::format("{} {} sha256={:016x}", message.is_rendezvous ? "rendezvous" : "eager",
                       fields_of(message), message.digest));
}

void Listing::on_access(SocketAddress from, SocketAddress to, const wire::AccessRecord& access,
                        uint64_t digest) {
  constexpr std::array kKinds = {"write", "read", "atomic"};
  add_line(
      from, to,
      fmt::format("{} key={:#x} address={:#x} size={} sha256={:016x}", kKinds.at(access.kind),
                  uint64_t{access.key}, access.address + access.offset, uint32_t{access.length}, digest));
}

void Listing::on_reply(SocketAddress from, SocketAddress to, const wire::ReplyRecord& reply,
                       uint64_t digest) {
  const bool refused = (reply.flags & wire::kRefused) != 0;
  add_line(from, to,
           refused ? "refusal" : fmt::format("reply size={} sha256={:016x}", uint16_t{reply.size}, digest));
}

void Listing::on_unfinished(const Message& message, bool was_matched) {
  add_line(message.from, message.to,
           fmt::format("{} {}", was_matched ? "unfinished" : "unmatched", fields_of(message)));
}

void Listing::on_remark(SocketAddress from, SocketAddress to, std::string_view remark) {
  add_line(from, to, fmt::format("note: {}", remark));
}

void Listing::add_stats(const pcap::Socket& socket, const ReceiveStats& stats) {
  std::string drops;
  stats.counters.for_each([&](std::string_view name, uint64_t value) {
    const bool is_drop = name.starts_with("drop_") || name == "needless_retransmits";
    if (is_drop && value > 0) drops += fmt::format(" {}={}", name, value);
  });
  text_ += fmt::format("To {}: {}, {} delivered, dropped{}\n", to_string(socket),
                       counted(stats.counters.rx_frames, "frame{}"), counted(stats.messages, "message{}"),
                       drops.empty() ? " none" : drops);
}

void Listing::add_count(uint64_t count, std::string_view what, std::string_view rest) {
  if (count > 0) text_ += fmt::format("{}{}\n", counted(count, what), rest);
}

void Listing::sum_up(const Replay& replay, bool has_keys) {
  ReceiveStats all;
  for (const auto& [socket, destination] : replay.destinations()) {
    add_stats(socket, destination.stats);
    all.handshakes += destination.stats.handshakes;
    all.keyless += destination.stats.keyless;
    all.mid_stream += destination.stats.mid_stream;
  }
  if (replay.destinations().empty()) text_ += "No frame reached a Sluice endpoint\n";
  add_count(all.handshakes, "greeting{}", ": tags not checked, as no key log holds their keys");
  add_count(all.keyless, "frame{}",
            fmt::format(": CRC and structure hold; tags not checked and nothing delivered, {}",
                        has_keys ? "as the key log lacks their connections" : "for want of --keylog"));
  add_count(
      all.mid_stream, "frame{}",
      ": CRC, tags and structure hold; nothing delivered, as the capture lacks their connections' start");
  const Skipped& skipped = replay.skipped();
  add_count(skipped.unrelated, "captured frame{}", " skipped: not UDP to a Sluice endpoint");
  add_count(skipped.snapped, "captured frame{}",
            " skipped: cut short by the capture; take it with -s 0, and give a mirror a larger MTU");
  add_count(skipped.too_long, "captured frame{}", " skipped: longer than a buffer of DPDK's");
}

}  // namespace sluice::replay
