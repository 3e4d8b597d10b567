#pragma once

#include <functional>
#include <optional>
#include <string>

#include "base/bytes.hpp"
#include "base/ip/locator.hpp"
#include "base/time.hpp"
#include "stack/security/identity.hpp"
#include "stack/security/link_secrets.hpp"
#include "stack/wire/control_message.hpp"
#include "stack/wire/packet.hpp"

namespace sluice::core {

struct Config {
  SocketAddress local;
  // If it has no locators, `local` and `max_packet` make one.
  Attachment attachment;
  wire::HostId host = 0;
  wire::JobId job = 0;
  std::optional<uint32_t> rank;
  std::string host_name;
  uint32_t max_packet = wire::kEthernetPacket;
  bool accepts_gso = true;
  bool sends_by_system_call = false;     // so fewer and larger bursts pay
  uint32_t receive_buffer = UINT32_MAX;  // the bytes of packets that can wait to be read
  Duration peer_timeout = 60s;
  bool waits_for_stopped_peers = true;  // for those that a signal has stopped, as for those in a debugger
  bool encrypt = false;
  std::string key_file;  // its content

  security::Random random;
  std::function<void(std::string_view)> report;                // takes one line for the user
  std::function<void(const security::LinkSecrets&)> log_keys;  // may be empty
  // Whether a debugger is attached to us. It is called often.
  std::function<bool()> is_traced = [] { return false; };
  // Looks for an endpoint on this host. It is called only about a peer that has long been silent.
  std::function<wire::ProcessState(wire::EndpointId)> process_state_of = [](wire::EndpointId) {
    return wire::ProcessState::kUnknown;
  };

  // The same for a survey, which counts a stop however short it has been.
  std::function<wire::ProcessState(wire::EndpointId)> process_state_now = [](wire::EndpointId) {
    return wire::ProcessState::kUnknown;
  };
  // Reads a resend's bytes from the sender's buffer. After MPI_Request_free, a program may unmap that once it
  // knows that the message has arrived, which can be before we do. The peer then ignores what we send.
  void (*copy_for_resend)(std::byte*, Bytes) = [](std::byte* to, Bytes from) { copy_bytes(to, from); };
  // This endpoint's answer to a survey, in at most so many bytes.
  std::function<std::string(size_t)> describe_self = [](size_t) { return std::string(); };
  bool tells_of_trouble = false;  // so that rank 0 can end with a line about it

  // Tests move these to reach every wrap. Both ends must agree on them.
  security::Epochs epochs;
  uint64_t first_offset = 0;
};

}  // namespace sluice::core
