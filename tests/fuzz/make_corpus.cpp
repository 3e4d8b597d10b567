// make_corpus FOLDER: writes each fuzzer's seeds anew in FOLDER/NAME, from jobs in the simulator.
// Each function here writes a recording in the form that one fuzzer reads.
#include <filesystem>
#include <fstream>

#include "base/error.hpp"
#include "driver/wrap/pcap_format.hpp"
#include "stack/net/frames.hpp"
#include "tests/fuzz/input_writer.hpp"
#include "tests/fuzz/recording.hpp"

namespace sluice::fuzz {
namespace {

using Input = std::vector<std::byte>;
using std::chrono::microseconds;

// Larger packets are left out of the seeds for the inspector and the Ethernet port, which read
// the length of a frame from one byte.
constexpr size_t kSmallPacket = 255 - net::kIpv4DatagramHeaders;

Bytes text(std::string_view words) { return std::as_bytes(std::span(words)); }

// The fuzzers give each packet a new tag and CRC after they have changed it.
Bytes unsealed(const Packet& packet) {
  return Bytes(packet).first(packet.size() - wire::kTagSize - wire::kCrcSize);
}

std::vector<Event> small_packets(const Recording& recording) {
  std::vector<Event> events = recording.events;
  std::erase_if(
      events, [](const Event& event) { return event.packet.empty() || event.packet.size() > kSmallPacket; });
  return events;
}

Packet frame_of(const Event& event) {
  Packet frame = event.packet;
  frame.insert(frame.begin(), net::kIpv4DatagramHeaders, {});
  net::write_synthetic_headers(frame, event.to_target ? kPeer : kTarget, event.to_target ? kTarget : kPeer,
                               event.packet);
  return frame;
}

Input for_packets(const Recording& recording, bool encrypt) {
  InputWriter out;
  out.flag(encrypt).number(kRegionSize);
  Time now{};
  for (const Event& event : recording.events) {
    if (const auto gap = static_cast<uint64_t>((event.time - now) / 1us); gap > 0) {
      out.number(Step::kWait).number<uint8_t>(std::min<uint64_t>(std::bit_width(gap) - 1, kLongestWait));
      now = event.time;
    }
    if (event.step != Step::kWholePacket) {
      out.number(event.step);
      if (event.step == Step::kClose) {
        out.number<uint8_t>(1);
      } else {
        out.number(event.size);
      }
      if (event.step == Step::kSend || event.step == Step::kReceive) out.flag(false);
      out.number(Step::kWait).number<uint8_t>(0);  // the core transmits only when it is polled
    } else if (event.to_target && load<wire::Header>(event.packet.data()).type != wire::PacketType::kHello) {
      const Bytes packet = unsealed(event.packet);
      out.number(event.step).number<uint16_t>(packet.size()).bytes(packet).flag(true);
    }
  }
  return out.input();
}

// A seed whose packets are dropped at the door would teach the fuzzer nothing. After a loss the two cores
// may resend at different times, so only the recording of a clean wire must replay in full.
void check_replay(const Recording& recording, const Input& input) {
  FuzzedDataProvider provider(reinterpret_cast<const uint8_t*>(input.data()), input.size());
  PacketSession session(provider);
  while (provider.remaining_bytes() > 0) session.step();
  const Counters& replayed = session.counters();
  if (replayed.rx_messages != recording.counters.rx_messages || replayed.drop_auth > 0 ||
      replayed.drop_malformed > 0) {
    throw Error("{} does not replay: {} of {} messages arrived, with {} bad tags and {} malformed packets",
                recording.name, replayed.rx_messages, recording.counters.rx_messages, replayed.drop_auth,
                replayed.drop_malformed);
  }
}

Input for_captured_frames(const Recording& recording) {
  InputWriter out;
  out.flag(true);  // with keys
  for (Event& event : small_packets(recording)) {
    store<uint32_t>(&event.packet[offsetof(wire::Header, connection)], 0);  // as in those keys
    const Bytes packet = unsealed(event.packet);
    out.number<uint8_t>(packet.size()).bytes(packet).number<uint16_t>((event.time - Time{}) / 1ms);
    out.flag(false).flag(true).flag(!event.to_target);  // sealed, in a frame, in that direction
    out.number<uint8_t>(0).flag(false).flag(false);     // whole, not usNIC, and in the same capture
  }
  return out.input();
}

Input for_network_headers(const Recording& recording) {
  constexpr net::HostAddress kTargetAddresses{{2, 0, 0, 0, 0, 1}, kTarget.ip};
  constexpr net::HostAddress kPeerAddresses{{2, 0, 0, 0, 0, 2}, kPeer.ip};
  InputWriter out;
  const auto add = [&](Bytes frame, bool mend_checksum) {
    out.number<uint8_t>(frame.size())
        .bytes(frame)
        .flag(mend_checksum)
        .number<uint16_t>(kPeer.ip.ipv4() ^ kTarget.ip.ipv4());
  };
  const net::HostAddress target6{kTargetAddresses.mac, parse_ip("fd00::1").value()};
  const net::HostAddress peer6{kPeerAddresses.mac, parse_ip("fd00::2").value()};
  add(net::neighbour_request(peer6, target6.ip), false);
  add(net::neighbour_reply(peer6, target6), false);
  add(net::neighbour_request(kPeerAddresses, kTarget.ip), false);
  add(net::neighbour_reply(kPeerAddresses, kTargetAddresses), false);
  for (const Event& event : small_packets(recording)) {
    if (!event.to_target) continue;
    Packet frame = frame_of(event);
    net::HeaderTemplate(kPeerAddresses, kTargetAddresses.mac)
        .write(frame.data(), kPeer.port, kTarget, event.packet.size());
    add(frame, true);
  }
  return out.input();
}

// The first byte of these three chooses one of kStarts in fuzz_capture_files.cpp.
Input as_pcap(const Recording& recording) {
  InputWriter out;
  out.bytes(bytes_of(uint8_t{0})).bytes(bytes_of(PcapHeader{}));
  for (const Event& event : small_packets(recording)) {
    const Packet frame = frame_of(event);
    out.bytes(bytes_of(PcapRecordHeader(microseconds((event.time - Time{}) / 1us), frame.size())))
        .bytes(frame);
  }
  return out.input();
}

Input as_pcapng(const Recording& recording) {
  constexpr uint32_t kEnhancedPacket = 6;
  InputWriter out;
  out.bytes(bytes_of(uint8_t{3}));
  for (const Event& event : small_packets(recording)) {
    Packet frame = frame_of(event);
    const auto size = static_cast<uint32_t>(frame.size());
    frame.resize((frame.size() + 3) / 4 * 4);
    const auto block = static_cast<uint32_t>(32 + frame.size());
    const auto time = static_cast<uint32_t>((event.time - Time{}) / 1us);
    out.bytes(bytes_of(std::array{kEnhancedPacket, block, 0U, 0U, time, size, size}))
        .bytes(frame)
        .bytes(bytes_of(block));
  }
  return out.input();
}

Input as_key_log(const Recording& recording) {
  return InputWriter().bytes(bytes_of(uint8_t{8})).bytes(text("bb\n")).bytes(text(recording.key_log)).input();
}

void make_corpus(const std::filesystem::path& folder) {
  const auto write = [&](std::string_view fuzzer, const std::string& name, Bytes input) {
    std::ofstream file(folder / fuzzer / name, std::ios::binary);
    if (!file.write(reinterpret_cast<const char*>(input.data()), std::ssize(input)).flush())
      throw Error("cannot write the seed {} for {}", name, fuzzer);
  };
  // What a fuzzer added in its last run goes too, so that each run starts from the same seeds.
  for (const char* fuzzer : {"fuzz_packets", "fuzz_captured_frames", "fuzz_network_headers",
                             "fuzz_capture_files", "fuzz_options"}) {
    std::filesystem::remove_all(folder / fuzzer);
    std::filesystem::create_directories(folder / fuzzer);
  }
  const std::vector<Recording> recordings = record_jobs();
  for (const Recording& recording : recordings) {
    for (const bool encrypt : {false, true}) {
      const Input input = for_packets(recording, encrypt);
      if (recording.loss_percent == 0) check_replay(recording, input);
      write("fuzz_packets", recording.name + (encrypt ? "-encrypted" : ""), input);
    }
    write("fuzz_captured_frames", recording.name, for_captured_frames(recording));
    write("fuzz_capture_files", recording.name + ".pcap", as_pcap(recording));
  }
  const Recording& first = recordings.front();
  write("fuzz_capture_files", "pcapng", as_pcapng(first));
  write("fuzz_capture_files", "key-log", as_key_log(first));
  write("fuzz_network_headers", "arp-and-udp", for_network_headers(first));
  write("fuzz_options", "address", first.address);
  int count = 0;
  for (const char* value : {"udp:10.0.0.0/24;eth1", "dpdk:net_af_packet0,iface=eth1@10.0.0.1/24", "xdp:eth0",
                            "verbs:mlx5_0", "loss=1%,corrupt=0.5%,duplicate=1%,reorder=1%,seed=7",
                            "7000-7099", "2M", "0000:3b:00.1 address=10.0.0.1/24 vlan=7\n"}) {
    write("fuzz_options", fmt::format("value-{}", ++count), text(value));
  }
}

}  // namespace
}  // namespace sluice::fuzz

int main(int argc, char** argv) try {
  if (argc != 2) throw sluice::Error("usage: make_corpus FOLDER");
  sluice::fuzz::make_corpus(argv[1]);
} catch (const std::exception& error) {
  fmt::print(stderr, "make_corpus: {}\n", error.what());
  return 1;
}
