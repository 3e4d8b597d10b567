#include "stack/nic/policy.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "driver/syntax.hpp"

namespace sluice::nic {
namespace {

uint8_t granted(std::string_view name, uint8_t wanted, uint8_t usual, const NumberSet& allowed) {
  if (wanted == 0 || wanted == usual) return usual;
  if (wanted < allowed.size() && allowed[wanted]) return wanted;
  throw Error("--{0} {1} is not allowed; leave it out, or have it added to the daemon's --allow-{0}", name,
              wanted);
}

}  // namespace

NumberSet parse_number_set(std::string_view text, unsigned most) {
  NumberSet numbers;
  bool valid = true;
  for (const std::string_view item : syntax::split(text, ",")) {
    const auto [before, after] = syntax::cut(item, '-');
    const auto first = syntax::number<unsigned>(before);
    const auto last = syntax::number<unsigned>(after.value_or(before));
    valid = first && last && *first <= *last && *last <= most;
    if (!valid) break;
    for (unsigned each = *first; each <= *last; ++each) numbers.set(each);
  }
  if (valid && numbers.any()) return numbers;
  throw Error("{} is not a list of numbers from 0 to {}; write it as in 0,3-5", in_quotes(text), most);
}

unsigned Policy::user_share() const {
  constexpr int kUsualShare = 1024;
  const int usual = ports ? std::clamp((ports->last - ports->first + 1) / 2, 1, kUsualShare) : kUsualShare;
  return clients_per_user.value_or(usual);
}

std::optional<PortRange> Policy::ports_for(const Request& request) const {
  const PortRange wanted = request.ports;
  if (wanted.first == 0 && wanted.last == 0) return ports;
  const PortRange allowed = ports.value_or(PortRange{kFirstUnprivilegedPort, UINT16_MAX});
  const PortRange common{std::max(wanted.first, allowed.first), std::min(wanted.last, allowed.last)};
  if (common.first <= common.last) return common;
  throw Error("--ports {}-{} lies outside the daemon's {}-{}; give ports within those", wanted.first,
              wanted.last, allowed.first, allowed.last);
}

TrafficClass Policy::class_for(const Request& request) const {
  const TrafficClass wanted = request.traffic_class;
  return {granted("dscp", wanted.dscp, usual_class.dscp, allowed_dscps),
          granted("priority", wanted.priority, usual_class.priority, allowed_priorities)};
}

}  // namespace sluice::nic
