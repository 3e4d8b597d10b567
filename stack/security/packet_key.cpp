#include "stack/security/packet_key.hpp"

namespace sluice::security {

#ifdef __x86_64__
namespace {

using Prepared = std::variant<Gcm, FusedGmac>;

Prepared prepare(const Key& key, bool encrypts) {
  fused::Kernel* kernel = encrypts ? nullptr : fused::best_kernel();
  return kernel ? Prepared(std::in_place_type<FusedGmac>, key, *kernel)
                : Prepared(std::in_place_type<Gcm>, key);
}

const FusedGmac* fused_for(const Prepared& key, Bytes packet) {
  const auto flags = load<uint8_t>(packet.data() + offsetof(wire::Header, flags));
  return (flags & wire::Header::kEncrypted) != 0 ? nullptr : std::get_if<FusedGmac>(&key);
}

[[gnu::noinline]] auto with_library(const Prepared& key, MutableBytes packet, auto use) {
  const Gcm* library = std::get_if<Gcm>(&key);
  return library ? use(*library, packet) : use(Gcm(std::get<FusedGmac>(key).key()), packet);
}

}  // namespace

PacketKey::PacketKey(const Key& key, bool encrypts) : key_(prepare(key, encrypts)) {}

void PacketKey::seal(MutableBytes packet) const {
  const FusedGmac* fused = fused_for(key_, packet);
  fused ? fused->seal(packet) : with_library(key_, packet, seal_packet);
}

bool PacketKey::open(MutableBytes packet) const {
  const FusedGmac* fused = fused_for(key_, packet);
  return fused ? fused->check(packet).tag_holds : with_library(key_, packet, open_packet);
}

bool PacketKey::is_intact(Bytes packet) const {
  const FusedGmac* fused = fused_for(key_, packet);
  if (!fused) return false;
  const auto [crc_holds, tag_holds] = fused->check(packet);
  return crc_holds && tag_holds;
}
#else
PacketKey::PacketKey(const Key& key, bool /*encrypts*/) : key_(Gcm(key)) {}
void PacketKey::seal(MutableBytes packet) const { seal_packet(std::get<Gcm>(key_), packet); }
bool PacketKey::open(MutableBytes packet) const { return open_packet(std::get<Gcm>(key_), packet); }
bool PacketKey::is_intact(Bytes /*packet*/) const { return false; }
#endif

}  // namespace sluice::security
