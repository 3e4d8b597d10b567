#pragma once

#include <functional>
#include <string_view>

#include "stack/wire/address.hpp"

namespace sluice::security {

// Fills a buffer with bytes that nobody can guess.
using Random = std::function<void(MutableBytes)>;

template <class T>
T draw(const Random& random) {
  T value{};
  random(std::as_writable_bytes(std::span(&value, 1)));
  return value;
}

// What every key of a connection comes from: the responder's secret, and a digest of the key file.
struct RootSecret {
  wire::Secret secret{};
  std::array<std::byte, 32> key_file{};
};

// Who an endpoint is, and what it shares with the other ranks of its job.
class Identity {
 public:
  // `key_file` is the file's content, or empty for none.
  Identity(std::vector<Locator> locators, bool encrypt, std::string_view key_file, const Random& random,
           wire::HostId host = 0, std::string host_name = {});
  // It becomes the end of the id.
  void set_rank(uint32_t rank);

  std::span<const Locator> locators() const { return locators_; }
  const std::string& host_name() const { return host_name_; }
  const wire::Address& address() const { return address_; }
  RootSecret root_for(const wire::Secret& responder) const { return {responder, key_file_}; }

  // Throws an Error that says what differs.
  void check_compatible(const wire::Address& peer, std::string_view host = {}) const;

 private:
  wire::EndpointId id_under_key_file(const wire::Secret& secret) const;

  std::vector<Locator> locators_;
  std::string host_name_;
  wire::Address address_;
  decltype(RootSecret::key_file) key_file_{};
};

}  // namespace sluice::security
