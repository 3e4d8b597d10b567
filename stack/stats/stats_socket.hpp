#pragma once

#include <array>
#include <vector>

#include "base/time.hpp"
#include "driver/host/descriptor.hpp"
#include "stack/wire/address.hpp"

namespace sluice {

// Every such socket's abstract name starts with this.
inline constexpr std::string_view kStatsSocketPrefix = "sluice-stats-";

// The rest of that name, and the "id" in the stats.
std::string id_text(wire::EndpointId id);
std::string stats_socket_name(wire::EndpointId id);

// For stats_text(), brief_text() and survey_text().
enum class Request : uint8_t { kStats, kBrief, kSurvey };

// Connects to that socket with a request. Gives none if nobody listens. Throws Error.
Descriptor ask_for(Request request, std::string_view socket_name);

// Where `sluice top` and `sluice why` ask a running endpoint, for its own user or root. To connect is to ask,
// and the name of the client's socket says for what. The answer is one message, a size of 64 bits, with
// sealed memory that holds the text. So it never waits for a client.
class StatsSocket {
 public:
  // Throws Error.
  explicit StatsSocket(wire::EndpointId id);

  // Readable when a client has come.
  int descriptor() const { return listener_.get(); }
  // It looks only now and then, however often it is called.
  void accept_clients();
  bool is_asked(Request request) const { return !clients_.at(static_cast<size_t>(request)).empty(); }
  // Answers all who have made that request.
  void answer(Request request, const std::string& text);

 private:
  Descriptor listener_;
  std::array<std::vector<Descriptor>, 3> clients_;
  Time next_poll_{};
};

}  // namespace sluice
