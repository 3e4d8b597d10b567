#pragma once

#include <array>
#include <cstdint>

#include "base/bytes.hpp"
#include "base/socket_address.hpp"

namespace sluice::wire {

using EndpointId = uint64_t;
// Endpoints with the same one can share memory. All zeros is the same as no other.
using HostId = std::array<std::byte, 16>;
// Tells the ranks of one MPI_COMM_WORLD from those of another. 0 is unknown.
using JobId = uint32_t;
inline constexpr JobId kMaxJobId = 0xffffff;
using Secret = std::array<std::byte, 16>;

// What a launcher hands to the other ranks. It holds the secret, so it is a credential: never log it.
struct Address {
  SocketAddress socket;
  EndpointId id = 0;
  Secret secret{};
  bool encrypt = false;
  bool has_key_file = false;
  uint64_t key_check = 0;  // shows whether two endpoints have the same key file
  HostId host{};
  JobId job = 0;
  bool traced = false;  // a debugger was attached when the endpoint opened
};

// The same for every version, so that ranks of different versions can say that they differ.
inline constexpr size_t kAddressSize = 64;
using AddressBytes = std::array<std::byte, kAddressSize>;

AddressBytes encode(const Address& address);

// Throws Error for bytes that are no address, or an address of another version.
Address decode_address(const AddressBytes& bytes);

}  // namespace sluice::wire
