#pragma once

#include <functional>
#include <optional>
#include <set>
#include <vector>

#include "mpi_adapter/libfabric/domain.hpp"
#include "stack/endpoint/endpoint.hpp"

namespace sluice::ofi {

// One endpoint's ids for the entries of an address vector.
class PeerMap {
 public:
  explicit PeerMap(sluice::Endpoint& endpoint) : endpoint_(endpoint) {}

  // kAnyPeer if there is no such entry.
  PeerId find(fi_addr_t index) const { return index < ids_.size() ? ids_[index] : kAnyPeer; }

  // FI_ADDR_NOTAVAIL if no entry has the peer's address.
  fi_addr_t index_of(PeerId peer) const { return peer < indices_.size() ? indices_[peer] : FI_ADDR_NOTAVAIL; }

  // Throws Error if the endpoint cannot talk to that address.
  void add(fi_addr_t index, const wire::AddressBytes& address);
  void remove(fi_addr_t index);

  // If set, it sees the caller's own variable once fi_av_insert has filled it.
  std::function<void(const fi_addr_t& index)> on_index_given;

 private:
  sluice::Endpoint& endpoint_;
  std::vector<PeerId> ids_;
  std::vector<fi_addr_t> indices_;
};

// Numbers addresses in the order of their insertion, which serves both FI_AV_MAP and FI_AV_TABLE.
// Hold the domain's lock for every call.
class AddressVector : public fid_av, public Closable {
 public:
  using Handle = fid_av;
  AddressVector(Domain& domain, void* context);

  Domain& domain() const { return domain_; }

  // Fills `map` and keeps it up to date until it is detached. Throws Error.
  void attach(PeerMap& map);
  void detach(PeerMap& map);

  // Throws Error.
  fi_addr_t insert(const wire::AddressBytes& address);
  // Writes the result of an insertion to the caller's variable.
  void give_index(fi_addr_t index, fi_addr_t& result) const;
  void remove(fi_addr_t index);
  // Null if there is no such entry.
  const wire::AddressBytes* find(fi_addr_t index) const;

 private:
  Domain& domain_;
  Use domain_use_{domain_};
  std::vector<std::optional<wire::AddressBytes>> entries_;
  std::set<fi_addr_t> unused_;
  std::vector<PeerMap*> maps_;
};

int open_address_vector(fid_domain* domain, fi_av_attr* attributes, fid_av** result, void* context);

// Copies as much as fits and sets `size` to the full size. False if it did not all fit.
bool copy_address(const wire::AddressBytes& address, void* buffer, size_t& size);

}  // namespace sluice::ofi
