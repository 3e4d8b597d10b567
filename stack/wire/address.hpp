#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/bytes.hpp"
#include "base/ip/locator.hpp"

namespace sluice::wire {

// With a key file it is derived from the secret and the file, and so shows whether two endpoints have the
// same.
using EndpointId = uint64_t;
// The id of an MPI process ends in its rank, as the address has no other room for that.
inline constexpr EndpointId kRankBits = (1 << 20) - 1;
inline uint32_t rank_in(EndpointId id) { return id & kRankBits; }
// Endpoints with the same one can share memory. 0 is the same as no other.
using HostId = uint32_t;
// Tells the ranks of one MPI_COMM_WORLD from those of another. 0 is unknown.
using JobId = uint32_t;
inline constexpr JobId kMaxJobId = 0xffffff;
using Secret = std::array<std::byte, 16>;
// Beside an IPv4 address, and with its port. Unused ones are 0.
using MoreIpv4 = std::array<uint32_t, 3>;

// "10.0.0.2:7000 (rank 1 on node2)", or as much of that as is known.
std::string peer_name(SocketAddress socket, std::optional<uint32_t> rank, std::string_view host = {});

// What a launcher hands to the other ranks. It holds the secret, so it is a credential: never log it.
struct Address {
  SocketAddress socket;
  MoreIpv4 more{};
  EndpointId id = 0;
  Secret secret{};
  bool encrypt = false;
  bool has_key_file = false;
  HostId host = 0;
  JobId job = 0;
  bool traced = false;  // a debugger was attached when the endpoint opened
  bool has_rank = false;

  std::optional<uint32_t> rank() const { return has_rank ? std::optional(rank_in(id)) : std::nullopt; }
  // Takes as many of the locators as there is room for. They come with the best first.
  void set_sockets(std::span<const Locator> locators);
};

std::vector<SocketAddress> sockets_of(SocketAddress first, const MoreIpv4& more);

// The most that NCCL's and NIXL's plug-ins for libfabric take.
inline constexpr size_t kAddressSize = 56;
using AddressBytes = std::array<std::byte, kAddressSize>;

AddressBytes encode(const Address& address);

// Throws Error for bytes that are no address, or an address of another version.
Address decode_address(const AddressBytes& bytes);

}  // namespace sluice::wire
