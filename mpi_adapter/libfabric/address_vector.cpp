#include "mpi_adapter/libfabric/address_vector.hpp"

#include <algorithm>
#include <cstdio>
#include <mutex>

#include "base/error.hpp"
#include "mpi_adapter/libfabric/boundary.hpp"
#include "mpi_adapter/mpich/start.hpp"

namespace sluice::ofi {
namespace {

wire::AddressBytes address_at(const void* addresses, size_t index) {
  return load<wire::AddressBytes>(static_cast<const std::byte*>(addresses) + index * wire::kAddressSize);
}

int insert_addresses(fid_av* handle, const void* addresses, size_t count, fi_addr_t* indices, uint64_t flags,
                     void* context) {
  if ((flags & ~(FI_MORE | FI_SYNC_ERR)) != 0) return -FI_EBADFLAGS;
  const bool wants_errors = (flags & FI_SYNC_ERR) != 0;
  if (wants_errors && context == nullptr && count != 0) {
    return refuse(FI_EINVAL, "FI_SYNC_ERR needs an array of integers as the context");
  }
  return guarded([&] {
    auto& vector = static_cast<AddressVector&>(*handle);
    const std::lock_guard hold(vector.domain().lock());
    size_t inserted = 0;
    for (size_t i = 0; i < count; ++i) {
      fi_addr_t index = FI_ADDR_NOTAVAIL;
      try {
        index = vector.insert(address_at(addresses, i));
        ++inserted;
      } catch (const Error& error) {
        // Thousands of ranks may differ in the same way: the first one tells the story.
        if (inserted == i) report_failure(error.what());
      }
      if (wants_errors) static_cast<int*>(context)[i] = index == FI_ADDR_NOTAVAIL ? FI_EINVAL : 0;
      if (indices != nullptr) vector.give_index(index, indices[i]);
    }
    if (inserted != count) mpich::note_peer_refused();
    return static_cast<int>(inserted);
  });
}

int remove_addresses(fid_av* handle, fi_addr_t* indices, size_t count, uint64_t flags) {
  if (flags != 0) return -FI_EBADFLAGS;
  auto& vector = static_cast<AddressVector&>(*handle);
  const std::lock_guard hold(vector.domain().lock());
  const std::span wanted(indices, count);
  if (!std::all_of(wanted.begin(), wanted.end(), [&](fi_addr_t index) { return vector.find(index); })) {
    return -FI_EINVAL;
  }
  for (const fi_addr_t index : wanted) vector.remove(index);
  return 0;
}

int look_up(fid_av* handle, fi_addr_t index, void* buffer, size_t* size) {
  auto& vector = static_cast<AddressVector&>(*handle);
  const std::lock_guard hold(vector.domain().lock());
  const wire::AddressBytes* address = vector.find(index);
  if (address == nullptr) return -FI_EINVAL;
  copy_address(*address, buffer, *size);
  return 0;
}

// Shows where the endpoint is, and nothing of its secret.
const char* address_to_text(fid_av* /*handle*/, const void* address, char* buffer, size_t* size) {
  const int result = guarded([&] {
    const std::string text = "sluice://" + to_string(wire::decode_address(address_at(address, 0)).socket);
    std::snprintf(buffer, *size, "%s", text.c_str());
    *size = text.size() + 1;
    return 0;
  });
  return result == 0 ? buffer : "sluice://invalid";
}

constinit fi_ops_av operations = [] {
  auto table = unsupported_table<fi_ops_av>();
  table.insert = insert_addresses;
  table.remove = remove_addresses;
  table.lookup = look_up;
  table.straddr = address_to_text;
  return table;
}();

}  // namespace

void PeerMap::add(fi_addr_t index, const wire::AddressBytes& address) {
  if (index >= ids_.size()) ids_.resize(index + 1, kAnyPeer);
  const PeerId peer = endpoint_.add_peer(address);
  if (peer >= indices_.size()) indices_.resize(peer + 1, FI_ADDR_NOTAVAIL);
  ids_[index] = peer;
  indices_[peer] = index;
}

void PeerMap::remove(fi_addr_t index) {
  if (find(index) == kAnyPeer) return;
  const PeerId peer = std::exchange(ids_[index], kAnyPeer);
  if (indices_[peer] == index) indices_[peer] = FI_ADDR_NOTAVAIL;
}

AddressVector::AddressVector(Domain& domain, void* context)
    : fid_av{.fid = {FI_CLASS_AV, context, &close_only<AddressVector>}, .ops = &operations},
      domain_(domain) {}

void AddressVector::attach(PeerMap& map) {
  for (fi_addr_t index = 0; index < entries_.size(); ++index) {
    if (entries_[index]) map.add(index, *entries_[index]);
  }
  maps_.push_back(&map);
}

void AddressVector::detach(PeerMap& map) { std::erase(maps_, &map); }

fi_addr_t AddressVector::insert(const wire::AddressBytes& address) {
  wire::decode_address(address);  // no endpoint may be bound yet to check it
  // FI_AV_TABLE promises the lowest index that is unused.
  const fi_addr_t index = unused_.empty() ? entries_.size() : unused_.extract(unused_.begin()).value();
  entries_.resize(std::max<size_t>(entries_.size(), index + 1));
  entries_[index] = address;
  try {
    for (PeerMap* map : maps_) map->add(index, address);
  } catch (const Error&) {
    remove(index);
    throw;
  }
  return index;
}

void AddressVector::give_index(fi_addr_t index, fi_addr_t& result) const {
  result = index;
  if (find(index) == nullptr) return;
  for (const PeerMap* map : maps_) {
    if (map->on_index_given) map->on_index_given(result);
  }
}

void AddressVector::remove(fi_addr_t index) {
  entries_[index].reset();
  unused_.insert(index);
  for (PeerMap* map : maps_) map->remove(index);
}

const wire::AddressBytes* AddressVector::find(fi_addr_t index) const {
  return index < entries_.size() && entries_[index] ? &*entries_[index] : nullptr;
}

int open_address_vector(fid_domain* domain, fi_av_attr* attributes, fid_av** result, void* context) {
  if (attributes->name != nullptr || attributes->rx_ctx_bits != 0) return -FI_ENOSYS;
  if ((attributes->flags & ~FI_SYMMETRIC) != 0) return -FI_ENOSYS;
  if (attributes->type == FI_AV_UNSPEC) attributes->type = FI_AV_TABLE;
  return guarded([&] {
    *result = new AddressVector(static_cast<Domain&>(*domain), context);
    return 0;
  });
}

bool copy_address(const wire::AddressBytes& address, void* buffer, size_t& size) {
  const size_t room = std::exchange(size, address.size());
  copy_bytes(static_cast<std::byte*>(buffer), Bytes(address).first(std::min(room, size)));
  return room >= size;
}

}  // namespace sluice::ofi
