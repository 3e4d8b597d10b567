#include "pcap/analyse/symptoms.hpp"

namespace sluice::pcap {
namespace {

using enum Origin;

constexpr std::array<Explanation, kSymptoms> kExplanations = {{
    {kSender, "malformed usNIC frame{}",
     "The IP and UDP checksums hold, so the bytes were already wrong when they were sent: the sender is at "
     "fault, not the network. Look for a bug in its MPI library, or for bad memory."},
    {kSender, "malformed Sluice frame{}",
     "The CRC or the UDP checksum holds, so the sender made these bytes. Test its memory and report a bug; "
     "--keylog shows whether a stranger sent them."},
    {kSender, "Sluice frame{} with a bad CRC under a good UDP checksum",
     "The bytes changed before the checksum was made. Suspect the sender's memory or NIC, or a device on the "
     "path that rewrites checksums."},
    {kTransit, "damaged Sluice frame{}",
     "The CRC fails, so the receiver dropped them and no wrong byte was delivered. A sound network damages "
     "none: check cables, optics and the switch's error counters, unless the job ran with --faults."},
    {kTransit, "frame{} with a bad IP or UDP checksum",
     "The bytes changed after the checksum was made. If the capture was taken on their sender, its NIC may "
     "only have been about to fill it in."},
    {kTransit, "frame{} with impossible IP or UDP headers",
     "A length or version contradicts the frame. Look for damage on the link, or a mirror that cuts frames."},
    {kTransit, "greeting{} without an answer",
     "The peer never replied. Check routes and firewalls, and that the capture sees both directions."},
    {kTransit, "lost frame{}", "They never reached the capture point. The sender resends what they carried."},
    {kTransit, "resend{} with no loss in sight",
     "The first copies passed the capture point, so they were lost or late beyond it. A capture at the "
     "receiver tells which."},
    {kTransit, "reordered frame{}",
     "Sluice puts them in order. Many point to a bond or a fabric that spreads one flow over several paths."},
    {kTransit, "duplicate frame{}",
     "The receiver drops them. Look for a loop or a flooding switch; a stranger's replay looks the same."},
    {kTransit, "Ethernet pause frame{}",
     "A port ran short of buffers and stopped its neighbour, which delays every flow on that link."},
    {kTransit, "fragmented Sluice datagram{}",
     "Sluice forbids fragments, so a device on the path ignored that. Check the MTU of tunnels."},
    {kStranger, "Sluice frame{} with a bad tag",
     "The CRC holds and the tag does not: someone without the job's keys made or changed them. The receiver "
     "drops them."},
    {kStranger, "foreign datagram{} to a Sluice port",
     "They are not Sluice's, or are of another version: a port scanner, or another program's leftovers. The "
     "receiver drops them without an answer."},
    {kStranger, "Sluice frame{} numbered far from the rest",
     "They do not belong to the flow that they name. --keylog shows whether they are forged."},
    {kUnknown, "malformed frame{} that no checksum vouches for",
     "Without a finished UDP checksum, the sender cannot be told from the network. Capture at the receiver."},
    {kUnknown, "unchecked frame{} numbered far from the rest",
     "No CRC vouches for the number, so it may be damaged or a stranger's. The flow's figures ignore it."},
    {kUnknown, "Sluice frame{} without a key in the key log",
     "Their tags were not checked. They are another job's or a stranger's, or the key log is the wrong one."},
    {kCapture, "frame{} cut short by the snap length",
     "Their CRC and checksums cannot be checked. Capture whole frames, as with tcpdump -s 0."},
    {kCapture, "frame{} cut short by the mirror's tunnel",
     "They were sent whole, but the tunnel cut or fragmented them, so their CRC and checksums cannot be "
     "checked. "
     "Raise the MTU of the tunnel and of its path."},
    {kCapture, "incomplete console dump{}",
     "A row is missing, or the dump ends before its frame does, so the checksums cannot be checked. Give the "
     "job's output as it was printed."},
    {kCapture, "unfinished checksum{}",
     "The frames were captured before a NIC filled in the checksum, or on a virtual link. This is no fault."},
    {kCapture, "mirror duplicate{}",
     "Most frames of these flows appear twice, as when a switch mirrors both the way in and the way out. "
     "They "
     "were sent once."},
    {kCapture, "coalesced datagram{}",
     "GSO or GRO merged several frames, and each was checked by itself. On the wire they are apart."},
    {kCapture, "frame{} missed by the capture",
     "They were acknowledged and never resent, so they did arrive. The mirror port or the capturing program "
     "could not keep up."},
    {kCapture, "frame{} nested too deep", "At most 32 headers are read, so what they carry is unknown."},
    {kCapture, "frame{} of an unknown link type", "They were counted, but not decoded."},
    {kCapture, "frame{} beyond the limit of 65536 flows",
     "They were checked, but are in no flow's figures. Narrow the capture with --filter."},
    {kUnread, "frame{} of an encrypted tunnel",
     "Nothing is known of the traffic in them. Capture inside the tunnel, on its own interface, or use "
     "--capture."},
    {kUnread, "frame{} of an unknown encapsulation",
     "No IP packet was found in them, or their type was damaged. If the job's traffic may be in them, "
     "capture inside the tunnel, or use --capture."},
}};
static_assert(Layers::kMaxHeaders == 32 && kMaxFlows == 65536, "the texts above name these limits");

Symptom cause_of_malformed(const Frame& frame) {
  if (frame.layers.stop == StopReason::kMalformed) return Symptom::kBadHeaders;
  const bool checksum_holds = frame.layers.udp_checksum == Checksum::kGood;
  if (frame.protocol == Protocol::kUsnic)
    return checksum_holds ? Symptom::kUsnicMalformed : Symptom::kUnproven;
  return checksum_holds || frame.packets.back().crc_holds ? Symptom::kMalformed : Symptom::kUnproven;
}

Symptom cause_of_cut(const Frame& frame) {
  if (frame.record.known_usnic) return Symptom::kShortDump;
  return frame.layers.is_cut_by_tunnel ? Symptom::kCutByTunnel : Symptom::kSnapped;
}

}  // namespace

const Explanation& explain(Symptom symptom) { return kExplanations[static_cast<size_t>(symptom)]; }

std::string_view name_of(Origin origin) {
  constexpr std::array kNames = {"In the sender's memory", "In transit",          "From a stranger",
                                 "Of unknown origin",      "Only in the capture", "Not examined"};
  return kNames[static_cast<size_t>(origin)];
}

std::optional<Symptom> symptom_of(const Frame& frame) {
  const Layers& layers = frame.layers;
  if (layers.stop == StopReason::kFragment && frame.protocol == Protocol::kSluice) return Symptom::kFragment;
  switch (frame.verdict) {
    case Verdict::kTruncated: return cause_of_cut(frame);
    case Verdict::kBadChecksum: return Symptom::kBadChecksum;
    case Verdict::kBadCrc:
      return layers.udp_checksum == Checksum::kGood ? Symptom::kDamagedBeforeChecksum : Symptom::kDamaged;
    case Verdict::kBadAuth: return Symptom::kForged;
    case Verdict::kMalformed: return cause_of_malformed(frame);
    case Verdict::kOk: break;
  }
  if (layers.stop == StopReason::kTooDeep) return Symptom::kTooDeep;
  if (layers.stop == StopReason::kUnknownLink) return Symptom::kUnknownLink;
  if (frame.opaque == Opaque::kUnknownEncapsulation) return Symptom::kUnknownEncapsulation;
  if (frame.opaque == Opaque::kEsp || frame.opaque == Opaque::kWireGuard || frame.opaque == Opaque::kMacsec)
    return Symptom::kEncrypted;
  if (layers.is_pause) return Symptom::kPause;
  if (!frame.packets.empty() && frame.packets.front().tag == TagCheck::kNoKey) return Symptom::kNoKey;
  return std::nullopt;
}

}  // namespace sluice::pcap
