#include "stack/settings/settings.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdlib>

#include "base/error.hpp"
#include "base/text.hpp"
#include "driver/spec.hpp"

namespace sluice {
namespace {

using Kind = Setting::Kind;

bool parse_switch(std::string_view text) {
  const std::string word = lower_case(text);
  if (word == "1" || word == "yes" || word == "true" || word == "on") return true;
  if (word == "0" || word == "no" || word == "false" || word == "off") return false;
  throw Error("{} is neither on nor off; use 1 or 0", in_quotes(text));
}

Duration parse_timeout(std::string_view text) {
  constexpr double kLeast = 0.1;
  constexpr double kMost = 1'000'000;
  double seconds = 0;
  const auto parsed = std::from_chars(text.data(), text.data() + text.size(), seconds);
  const bool in_range = seconds >= kLeast && seconds <= kMost;
  if (parsed.ptr != text.data() + text.size() || !in_range) {
    throw Error("{} is not a timeout; give a number of seconds from {} to {}", in_quotes(text), kLeast,
                kMost);
  }
  return std::chrono::round<Duration>(std::chrono::duration<double>(seconds));
}

uint64_t parse_size(std::string_view text) {
  constexpr std::string_view kUnits = "mgt";
  constexpr double kMostMebibytes = 1 << 30;
  double count = 0;
  const char* end = std::from_chars(text.data(), text.data() + text.size(), count).ptr;
  const std::string unit = lower_case(trimmed(text.substr(end - text.data())));
  const size_t power = kUnits.find(unit[0]);
  if (power != std::string_view::npos &&
      (unit.size() == 1 || unit.substr(1) == "b" || unit.substr(1) == "ib")) {
    const double mebibytes = count * (1 << 10 * power);
    if (mebibytes >= 1 && mebibytes <= kMostMebibytes) return static_cast<uint64_t>(mebibytes * (1 << 20));
  }
  throw Error("{} is not a size; give one from 1M to 1024T, with its unit, as in 500M or 2G",
              in_quotes(text));
}

void set_driver(std::string_view value, Settings& settings) {
  parse_driver_spec(value);
  settings.driver.spec = value;
}

constexpr std::array kTable{
    Setting{"--driver", "FI_SLUICE_DRIVER", "SPEC",
            "What moves the packets: auto (the default), nic, udp[:IFACE], xdp:IFACE, verbs[:DEVICE], "
            "memif or dpdk:DEVICE; + joins rails, as in udp:eth0+eth1",
            Kind::kText, set_driver},
    Setting{"--no-shm", "FI_SLUICE_SHM", "", "Ranks on one host use the driver too, not shared memory",
            Kind::kOffSwitch, [](std::string_view value, Settings& to) { to.shm = parse_switch(value); }},
    Setting{"--ports", "FI_SLUICE_PORTS", "FIRST-LAST",
            "Use only these UDP ports, at least one for each rank of a host", Kind::kText,
            [](std::string_view value, Settings& to) { to.driver.ports = parse_port_range(value); }},
    Setting{"--dscp", "FI_SLUICE_DSCP", "N", "Mark packets with this DSCP, from 0 to 63", Kind::kText,
            [](std::string_view value, Settings& to) {
              to.driver.traffic_class.dscp = parse_class_number(value, 63);
            }},
    Setting{"--priority", "FI_SLUICE_PRIORITY", "N", "Give frames this 802.1p priority, from 0 to 7",
            Kind::kText,
            [](std::string_view value, Settings& to) {
              to.driver.traffic_class.priority = parse_class_number(value, 7);
            }},
    Setting{"--faults", "FI_SLUICE_FAULTS", "LIST",
            "Damage packets on purpose, as in loss=1%,corrupt=0.1%,duplicate=1%,reorder=1%,seed=7",
            Kind::kText, [](std::string_view value, Settings& to) { to.faults = parse_faults(value); }},
    Setting{"--stats", "FI_SLUICE_STATS", "DIR",
            "Keep each rank's counters and pending operations in a JSON file in DIR", Kind::kFolder,
            [](std::string_view value, Settings& to) { to.stats_folder = value; }},
    Setting{"--capture", "FI_SLUICE_CAPTURE", "DIR", "Write each rank's frames to a pcap file in DIR",
            Kind::kFolder, [](std::string_view value, Settings& to) { to.capture_folder = value; }},
    Setting{"--capture-size", "FI_SLUICE_CAPTURE_SIZE", "SIZE",
            "Keep at most this much of each rank's newest frames (default 256M)", Kind::kText,
            [](std::string_view value, Settings& to) { to.capture_size = parse_size(value); }},
    Setting{"--peer-timeout", "FI_SLUICE_PEER_TIMEOUT", "SECONDS",
            "Count a peer as lost after this much silence (default 60)", Kind::kText,
            [](std::string_view value, Settings& to) { to.peer_timeout = parse_timeout(value); }},
    Setting{"--encrypt", "FI_SLUICE_ENCRYPT", "", "Encrypt payloads as well as authenticating them",
            Kind::kSwitch, [](std::string_view value, Settings& to) { to.encrypt = parse_switch(value); }},
    Setting{"--key-file", "FI_SLUICE_KEY_FILE", "FILE", "Mix the secret in FILE into every key", Kind::kFile,
            [](std::string_view value, Settings& to) { to.key_file = value; }},
    Setting{"--keylog", "FI_SLUICE_KEYLOG", "FILE",
            "Append each link's keys to FILE, for `sluice inspect` and `sluice replay`", Kind::kFile,
            [](std::string_view value, Settings& to) { to.key_log = value; }},
    Setting{"--quiet", "FI_SLUICE_QUIET", "", "Print no line at the start or the end of the job",
            Kind::kSwitch, [](std::string_view value, Settings& to) { to.quiet = parse_switch(value); }},
};

bool is_known(std::string_view name) {
  return name == kJobVariable ||
         std::any_of(kTable.begin(), kTable.end(), [&](const Setting& row) { return name == row.variable; });
}

std::string known_variables() {
  std::string list;
  for (const Setting& row : kTable) list.append(list.empty() ? "" : ", ").append(row.variable);
  return list;
}

}  // namespace

void Setting::apply(std::string_view origin, std::string_view value, Settings& settings) const {
  try {
    parse(trimmed(value), settings);
  } catch (const Error& error) {
    throw Error("{}: {}", origin, error.what());
  }
}

std::span<const Setting> setting_table() { return kTable; }

Settings parse_settings(const Lookup& lookup) {
  Settings settings;
  for (const Setting& row : kTable) {
    const std::string value = lookup(row.variable);
    if (!trimmed(value).empty()) row.apply(row.variable, value, settings);
  }
  return settings;
}

void reject_unknown_variables(const char* const* environment) {
  const std::string prefix = lower_case(kVariablePrefix);
  for (; environment != nullptr && *environment != nullptr; ++environment) {
    const std::string_view entry = *environment;
    const std::string_view name = entry.substr(0, entry.find('='));
    if (lower_case(name).starts_with(prefix) && !is_known(name)) {
      throw Error("the variable {} is not a setting; unset it, or use one of {}", in_quotes(name),
                  known_variables());
    }
  }
}

std::string environment_value(const char* variable) {
  const char* value = std::getenv(variable);
  return value == nullptr ? "" : value;
}

Settings settings_from_environment() {
  reject_unknown_variables(environ);
  return parse_settings(environment_value);
}

}  // namespace sluice
