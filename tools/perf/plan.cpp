#include "tools/perf/plan.hpp"

#include <algorithm>
#include <array>

#include "driver/spec.hpp"
#include "tools/cores.hpp"
#include "tools/option_values.hpp"
#include "tools/perf/raw/datagrams.hpp"
#include "tools/perf/sizes.hpp"
#include "tools/process.hpp"

namespace sluice::tools::perf {
namespace {

using enum Mode;
using Modes = std::vector<Mode>;

constexpr std::array kNames{"latency", "rate", "stream", "txonly", "ping", "rxonly", "echo", "serve"};
constexpr std::chrono::seconds kLongestRun = 1h;
constexpr uint64_t kMaxCount = 1'000'000'000'000;
// Someone is watching, so less than a job's.
constexpr Duration kPeerTimeout = 5s;

bool is_raw_sender(Mode mode) { return mode == kTxOnly || mode == kPing; }
bool is_raw_receiver(Mode mode) { return mode == kRxOnly || mode == kEcho; }
bool is_sender(Mode mode) { return !is_raw_receiver(mode) && mode != kServe; }
bool has(const Arguments& arguments, const char* option) { return arguments.options.contains(option); }

// Whoever names a driver wants it measured, so shared memory is off unless --shm asks for it.
// It has a --shm and a --quiet of its own.
bool is_offered(const Setting& setting) {
  const std::string_view option = setting.option;
  return option != "--no-shm" && option != "--quiet";
}

Modes modes_of(const Words& operands) {
  if (operands.empty()) return {kLatency, kRate, kStream};
  if (operands.size() > 1) throw Error("`sluice perf` runs one mode; leave out {}", in_quotes(operands[1]));
  const auto* name = std::ranges::find(kNames, lower_case(operands.front()));
  if (name != kNames.end()) return {static_cast<Mode>(name - kNames.begin())};
  throw Error("{} is not a mode; use latency, rate, stream, txonly, rxonly, ping or echo",
              in_quotes(operands.front()));
}

SocketAddress parse_destination(std::string_view text, const Settings& settings) {
  const bool is_verbs = parse_driver_spec(settings.driver.spec).kind == DriverSpec::Kind::kVerbs;
  const size_t colon = text.rfind(':');
  const std::string_view host = trimmed(text.substr(0, colon));
  const auto ip = parse_ip(host);
  if (!ip || colon == std::string_view::npos || ip->is_ipv6() != host.starts_with('['))
    throw Error("{} will not do; give the IP:PORT that the receiver prints", in_quotes(text));
  if (!is_one_host(*ip)) throw Error("{} is not the address of one host; give the receiver's own", host);
  return {*ip, parse_number(trimmed(text.substr(colon + 1)), 1, is_verbs ? 0xfffffe : UINT16_MAX)};
}

void read_destination(const Arguments& arguments, Plan& plan) {
  with_option(arguments, "--via", [&](std::string_view text) {
    if (text.empty()) throw Error("the command is empty; give one such as 'ssh HOST'");
    plan.via = text;
  });
  with_option(arguments, "--to", [&](std::string_view text) {
    if (lower_case(text) != "local") plan.destination = parse_destination(text, plan.settings);
  });
  if (is_raw_sender(plan.mode) && has(arguments, "--to") == has(arguments, "--via")) {
    throw Error("{} needs one destination; give --to IP:PORT, --via 'ssh HOST' or --to local",
                name_of(plan.mode));
  }
  if (!plan.destination) return;
  if (has(arguments, "--peer-driver") || has(arguments, "--peer-program")) {
    throw Error("--to IP:PORT starts no other end; leave out --peer-driver and --peer-program");
  }
  if (plan.mode == kTxOnly && plan.check) throw Error("the receiver checks payloads; give --check to rxonly");
}

Settings settings_of(const Arguments& arguments) {
  Settings settings = settings_from_environment();
  if (trimmed(environment_value("FI_SLUICE_PEER_TIMEOUT")).empty()) settings.peer_timeout = kPeerTimeout;
  for (const Setting& setting : setting_table()) {
    with_option(arguments, setting.option, [&](std::string_view value) {
      if (value.empty()) throw Error("the value is empty; give {}", setting.value_name);
      setting.parse(value, settings);
    });
  }
  settings.shm = has(arguments, "--shm");
  settings.waits_for_stopped_peers = false;
  return settings;
}

std::vector<Trial> trials_of(const Arguments& arguments, const Modes& modes) {
  std::vector<Trial> trials;
  for (const Mode mode : modes) {
    std::vector<uint64_t> sizes{mode == kStream ? 1U << 20 : 8U};
    uint32_t window = mode == kRate ? 64 : mode == kStream ? 8 : 1;
    with_option(arguments, "--size", [&](auto text) { sizes = parse_sizes(text); });
    with_option(arguments, "--window", [&](auto text) { window = parse_number(text, 1, kMaxWindow); });
    for (const uint64_t size : sizes) trials.push_back({mode, size, window});
    if (const uint64_t largest = std::ranges::max(sizes); largest * window > kMaxWindowBytes) {
      throw Error("{} messages of {} bytes are more than 1 GiB; lower --size or --window", window, largest);
    }
  }
  return trials;
}

void read_limits(const Arguments& arguments, Plan& plan) {
  with_option(arguments, "--count",
              [&](auto text) { plan.count = parse_number<uint64_t>(text, 1, kMaxCount); });
  const auto trials = static_cast<int>(plan.trials.size());
  if (trials > 0) plan.duration = has(arguments, "--count") ? Duration(kLongestRun) / trials : 1s;
  with_option(arguments, "--duration", [&](auto text) {
    const std::chrono::duration<double> seconds(parse_number<double>(text, 0.01, kLongestRun.count()));
    if (seconds * trials > kLongestRun) {
      throw Error("{} sizes would take more than an hour; give less time or fewer sizes", trials);
    }
    plan.duration = std::chrono::round<Duration>(seconds);
  });
}

std::vector<unsigned> cores_of(const Arguments& arguments, size_t ends, bool is_local) {
  std::vector<unsigned> cores = is_local ? allowed_cores() : std::vector<unsigned>();
  with_option(arguments, "--cores", [&](std::string_view text) {
    cores.clear();
    for (const std::string_view core : syntax::split(text, ",")) cores.push_back(parse_core(core));
    if (cores.size() == ends) return;
    throw Error("{} will not do; give {}", in_quotes(text),
                ends == 1 ? "one core" : "this end's core and the other's, as in 2,3");
  });
  return cores;
}

// The other end may have another environment and working folder.
Arguments peer_arguments_of(const Arguments& arguments, const Plan& plan) {
  const Mode mode = plan.mode == kTxOnly ? kRxOnly : plan.mode == kPing ? kEcho : kServe;
  Arguments peer{.options = {{"--quiet", "1"}}, .operands = {name_of(mode)}};
  for (const Setting& setting : setting_table()) {
    std::string value(trimmed(environment_value(setting.variable)));
    with_option(arguments, setting.option, [&](auto text) { value = text; });
    if (value.empty() || !is_offered(setting)) continue;
    const bool is_path = setting.kind == Setting::Kind::kFolder || setting.kind == Setting::Kind::kFile;
    peer.options[setting.option] = is_path ? std::filesystem::absolute(value).native() : value;
  }
  peer.options["--driver"] = plan.settings.driver.spec;
  with_option(arguments, "--peer-driver", [&](std::string_view text) {
    parse_driver_spec(text);
    peer.options["--driver"] = text;
  });
  if (plan.settings.shm) peer.options["--shm"] = "1";
  // What an echo gets wrong comes back, and would be counted twice.
  if (plan.check && mode != kEcho) peer.options["--check"] = "1";
  return peer;
}

}  // namespace

const char* name_of(Mode mode) { return kNames.at(static_cast<size_t>(mode)); }

std::vector<Option> plan_options() {
  std::vector<Option> options{
      {"--size", "LIST", "Bytes of payload, as in 0,8,1k or the sweep 0:4M (default 8; for stream, 1M)"},
      {"--duration", "SECONDS", "Time for each size (default 1); a run takes an hour at most"},
      {"--count", "N", "End each size after N messages, datagrams or round trips"},
      {"--window", "N", "Messages between two answers (default 64 for rate, 8 for stream)"},
      {"--check", "", "Compare every byte that arrives with what was sent"},
      {"--via", "COMMAND", "Start the other end through COMMAND, as in 'ssh node2'"},
      {"--to", "IP:PORT", "Send to a running rxonly or echo; \"local\" starts one on this host"},
      {"--cores", "A[,B]", "Keep this end to core A, and the other end to core B"},
      {"--shm", "", "Measure shared memory instead of a driver"},
      {"--peer-driver", "SPEC", "The other end's driver, if it differs"},
      {"--peer-program", "FILE", "The other end's sluice, if it is at another path"},
      {"--json", "FILE", "Write the results to FILE as JSON; with -, print only that"},
      {"--quiet", "", "Show no live statistics"}};
  for (const Setting& setting : setting_table()) {
    if (is_offered(setting)) options.push_back({setting.option, setting.value_name, setting.help});
  }
  return options;
}

void refuse_idle_options(const Arguments& arguments) {
  const Mode mode = modes_of(arguments.operands).front();
  const auto refuse = [&](std::initializer_list<const char*> options) {
    for (const char* option : options) {
      if (has(arguments, option)) throw Error("{} does nothing for {}; leave it out", option, name_of(mode));
    }
  };
  const bool is_raw = is_raw_sender(mode) || is_raw_receiver(mode);
  if (is_raw) refuse({"--shm", "--encrypt", "--key-file", "--keylog", "--stats"});
  if (is_raw || mode == kLatency) refuse({"--window"});
  if (!is_sender(mode)) refuse({"--size", "--count", "--to", "--via", "--peer-driver", "--peer-program"});
  if (has(arguments, "--shm") &&
      (has(arguments, "--encrypt") || has(arguments, "--faults") || has(arguments, "--capture"))) {
    throw Error("shared memory has no packets to encrypt, damage or capture; leave that out, or --shm");
  }
  if (!is_raw && has(arguments, "--to")) {
    throw Error("{} starts its other end itself; in place of --to, give --via 'ssh HOST'", name_of(mode));
  }
}

Plan plan_of(const Arguments& arguments) {
  const Modes modes = modes_of(arguments.operands);
  Plan plan{.mode = modes.front(),
            .settings = settings_of(arguments),
            .check = has(arguments, "--check"),
            .peer_program = own_program(),
            .quiet = has(arguments, "--quiet")};
  read_destination(arguments, plan);
  if (is_sender(plan.mode)) plan.trials = trials_of(arguments, modes);
  read_limits(arguments, plan);
  with_option(arguments, "--peer-program", [&](auto text) { plan.peer_program = text; });
  with_option(arguments, "--json", [&](std::string_view text) {
    if (text.empty()) throw Error("the value is empty; give a file, or - for standard output");
    plan.json_file = text;
  });

  const bool starts_peer = is_sender(plan.mode) && !plan.destination;
  const bool is_local = starts_peer && plan.via.empty();
  if (is_local && !has(arguments, "--driver") && trimmed(environment_value("FI_SLUICE_DRIVER")).empty()) {
    plan.settings.driver.spec = plan.settings.shm ? "udp:lo" : "memif";
  }
  const std::vector<unsigned> cores = cores_of(arguments, starts_peer ? 2 : 1, is_local);
  if (!cores.empty()) plan.core = cores.front();
  if (!starts_peer) return plan;
  plan.peer_arguments = peer_arguments_of(arguments, plan);
  if (!cores.empty()) plan.peer_arguments->options["--cores"] = std::to_string(cores[1 % cores.size()]);
  return plan;
}

}  // namespace sluice::tools::perf
