#include "stack/security/identity.hpp"

#include "base/error.hpp"
#include "stack/security/hkdf.hpp"

namespace sluice::security {

Identity::Identity(std::vector<Locator> locators, bool encrypt, std::string_view key_file,
                   const Random& random, wire::HostId host, std::string host_name)
    : locators_(std::move(locators)),
      host_name_(std::move(host_name)),
      address_{.id = draw<wire::EndpointId>(random),
               .secret = draw<wire::Secret>(random),
               .encrypt = encrypt,
               .has_key_file = !key_file.empty(),
               .host = host} {
  address_.set_sockets(locators_);
  if (key_file.empty()) return;
  key_file_ = derive<decltype(key_file_)>(std::as_bytes(std::span(key_file)), {}, "sluice1 key file");
  address_.id = id_under_key_file(address_.secret);
}

void Identity::set_rank(uint32_t rank) {
  address_.has_rank = rank <= wire::kRankBits;
  if (address_.has_rank) address_.id = (address_.id & ~wire::kRankBits) | rank;
}

wire::EndpointId Identity::id_under_key_file(const wire::Secret& secret) const {
  return derive<wire::EndpointId>(bytes_of(root_for(secret)), {}, "sluice1 id");
}

void Identity::check_compatible(const wire::Address& peer, std::string_view host) const {
  const auto name = [&] { return wire::peer_name(peer.socket, peer.rank(), host); };
  if (peer.encrypt != address_.encrypt) {
    throw Error("encryption is {} at peer {} and {} here; give --encrypt to all ranks or to none",
                peer.encrypt ? "on" : "off", name(), address_.encrypt ? "on" : "off");
  }
  if (peer.has_key_file != address_.has_key_file) {
    throw Error("peer {} has {} key file and this rank has {}; give --key-file to all ranks or to none",
                name(), peer.has_key_file ? "a" : "no", address_.has_key_file ? "one" : "none");
  }
  if (peer.has_key_file && (peer.id ^ id_under_key_file(peer.secret)) > wire::kRankBits) {
    throw Error("the key file of peer {} differs from this rank's; copy one file to all hosts", name());
  }
}

}  // namespace sluice::security
