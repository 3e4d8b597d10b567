#pragma once

#include <deque>
#include <map>
#include <string>

#include "base/error.hpp"
#include "tools/perf/report/results.hpp"

namespace sluice::tools::perf {

// A value is any bytes.
using ControlMessage = std::map<std::string, std::string>;

template <class T>
std::string packed(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

template <class T>
T unpacked(const std::string& bytes) {
  if (bytes.size() == sizeof(T)) return load<T>(reinterpret_cast<const std::byte*>(bytes.data()));
  throw Error("the two ends do not understand each other; run both from one release of Sluice");
}

ControlMessage message_of(const EndState& end);
EndState state_of(ControlMessage message);

// Carries control messages between the two ends, beside the path that is measured: on the other end's
// standard input and output. Each is one line of text, since launchers forward whole lines. Other lines, such
// as a login script's, are passed over and never shown.
class ControlChannel {
 public:
  // `cure` is for when the other end is gone.
  ControlChannel(int in, int out, std::string cure) : in_(in), out_(out), cure_(std::move(cure)) {}

  // A failure shows at the next receive().
  void send(const ControlMessage& message) const;
  void send_error(const std::string& text) const { send({{"error", text}}); }

  // Throws Error if the other end has sent one, is gone, or is silent for a minute.
  ControlMessage receive();

  // Whether receive() would return or throw at once.
  bool has_input();

 private:
  void read_some(int wait_ms);

  int in_;
  int out_;
  std::string cure_;
  std::string partial_;
  std::deque<ControlMessage> messages_;
  bool ended_ = false;
};

}  // namespace sluice::tools::perf
