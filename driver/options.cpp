#include "driver/options.hpp"

#include <unistd.h>

#include <algorithm>
#include <set>

#include "base/error.hpp"
#include "base/ip/locator.hpp"
#include "base/text.hpp"
#include "driver/syntax.hpp"

namespace sluice {
namespace {

double parse_share(std::string_view name, std::string_view text) {
  const auto [digits, rest] = syntax::cut(text, '%');
  const auto percent = syntax::number<double>(digits);
  if (!rest && percent == 0.0) return 0;
  if (!rest && percent) {
    throw Error("{}={} could be a share or a percentage; write it with a percent sign, as in {}=1%", name,
                in_quotes(text), name);
  }
  if (percent && rest->empty() && *percent >= 0 && *percent <= 100) return *percent / 100;
  throw Error("{}={} is not a percentage; give one from 0% to 100%, as in {}=0.5%", name, in_quotes(text),
              name);
}

uint64_t parse_seed(std::string_view text) {
  if (const auto seed = syntax::number<uint64_t>(text)) return *seed;
  throw Error("seed={} is not a whole number of at most 64 bits; write it as in seed=7", in_quotes(text));
}

}  // namespace

Faults parse_faults(std::string_view text) {
  Faults faults;
  std::set<std::string> seen;
  for (const std::string_view item : syntax::split(text, ",")) {
    const auto [key, given] = syntax::cut(item, '=');
    const std::string name = lower_case(key);
    const std::string_view value = given.value_or("");
    if (name == "loss") {
      faults.loss = parse_share(name, value);
    } else if (name == "corrupt") {
      faults.corrupt = parse_share(name, value);
    } else if (name == "duplicate") {
      faults.duplicate = parse_share(name, value);
    } else if (name == "reorder") {
      faults.reorder = parse_share(name, value);
    } else if (name == "seed") {
      faults.seed = parse_seed(value);
    } else {
      throw Error("unknown fault {}; use loss, corrupt, duplicate, reorder or seed, as in loss=1%,seed=7",
                  in_quotes(key));
    }
    if (!seen.insert(name).second) throw Error("the faults name {} twice; give it once", name);
  }
  return faults;
}

uint8_t parse_class_number(std::string_view text, uint8_t most) {
  const auto number = syntax::number<uint8_t>(text);
  if (number && *number <= most) return *number;
  throw Error("{} is not a traffic class; give a whole number from 0 to {}", in_quotes(text), most);
}

uint8_t source_ports_within(std::optional<PortRange> ports) {
  constexpr long kLeastRanks = 16;
  if (!ports) return kMaxSourcePorts;
  const long share = (ports->last - ports->first + 1) / std::max(sysconf(_SC_NPROCESSORS_CONF), kLeastRanks);
  return static_cast<uint8_t>(std::clamp<long>(share, 1, kMaxSourcePorts));
}

PortRange parse_port_range(std::string_view text) {
  const auto [before, after] = syntax::cut(text, '-');
  const uint16_t first = syntax::number<uint16_t>(before).value_or(0);
  const uint16_t last = syntax::number<uint16_t>(after.value_or(before)).value_or(0);
  if (first == 0 || last == 0) {
    throw Error("{} is not a port range; give ports from 1 to 65535, as in 7000-7099", in_quotes(text));
  }
  if (first > last) throw Error("the port range {}-{} runs backwards; write {}-{}", first, last, last, first);
  return {first, last};
}

}  // namespace sluice
