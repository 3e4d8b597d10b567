#include <csignal>
#include <fstream>
#include <random>

#include "base/text.hpp"
#include "tools/cores.hpp"
#include "tools/output.hpp"
#include "tools/perf/monitor.hpp"
#include "tools/perf/peer_process.hpp"
#include "tools/perf/report/json.hpp"
#include "tools/perf/report/table.hpp"
#include "tools/perf/signals.hpp"
#include "tools/process.hpp"

namespace sluice::tools {
namespace perf {
namespace {

std::unique_ptr<Role> open_role(const Plan& plan) {
  // First, so that the device's memory is near this core.
  if (plan.core) move_to_core(*plan.core);
  switch (plan.mode) {
    case Mode::kTxOnly:
    case Mode::kPing: return open_raw_sender(plan);
    case Mode::kRxOnly:
    case Mode::kEcho: return open_raw_receiver(plan);
    case Mode::kServe: return open_stack_follower(plan);
    default: return open_stack_leader(plan);
  }
}

// The other end's part. The first message holds its options and the sender's address, and it answers with its
// own. At the second, it closes its driver and gives its counters.
int serve() {
  if (isatty(STDIN_FILENO) != 0 || isatty(STDOUT_FILENO) != 0) {
    throw Error("`sluice perf serve` is started by a sender, with no terminal; give that --via 'ssh HOST'");
  }
  end_on_signals({SIGTERM, SIGHUP});
  ControlChannel control(STDIN_FILENO, STDOUT_FILENO, "start it again");
  Plan plan;
  std::unique_ptr<Role> role;
  try {
    ControlMessage request = control.receive();
    plan = plan_of({.options = request, .operands = {request["mode"]}});
    set_variables({{kJobVariable, request["job"]}});
    role = open_role(plan);
    role->set_peer_address(request["address"]);
    ControlMessage answer = message_of(role->state());
    answer["address"] = role->address();
    control.send(answer);

    Monitor monitor(plan, *role, &control);
    role->run(monitor, [](const Result&) {});
    if (got_signal()) throw Error("stopped by a signal; run it again for a result");
    control.receive();
    const EndState end = role->state();
    role.reset();
    control.send(message_of(end));
    return 0;
  } catch (const std::exception& error) {
    control.send_error(error.what());
    return 1;
  }
}

EndState exchange_addresses(const Plan& plan, Role& role, ControlChannel& control) {
  ControlMessage request = plan.peer_arguments->options;
  request["mode"] = plan.peer_arguments->operands.front();
  request["job"] = environment_value(kJobVariable);
  request["address"] = role.address();
  control.send(request);
  ControlMessage answer = control.receive();
  role.set_peer_address(answer["address"]);
  return state_of(answer);
}

// Where the text goes, unless JSON takes its place.
void show(const Plan& plan, const std::string& text) {
  if (plan.json_file != "-") print(text, true);
}

Outcome measure(const Plan& plan) {
  std::optional<PeerProcess> other;
  if (plan.peer_arguments) {
    // So that two runs over memif do not connect to each other.
    std::random_device random;
    set_variables({{kJobVariable, fmt::format("perf-{:08x}", random())}});
    other.emplace(plan);
  }
  end_on_signals({SIGINT, SIGTERM, SIGHUP});
  const std::unique_ptr<Role> role = open_role(plan);
  Outcome outcome{.ends = {role->state()}};
  if (other) outcome.ends.push_back(exchange_addresses(plan, *role, other->control()));
  show(plan, introduction(plan, outcome.ends));
  if (plan.trials.empty())
    report(fmt::format("waiting; give the sender --to {}", to_string(outcome.ends.front().address)));

  Monitor monitor(plan, *role, other ? &other->control() : nullptr);
  role->run(monitor, [&](const Result& result) {
    outcome.results.push_back(result);
    monitor.clear_status();
    show(plan, newest_row(outcome.results));
  });
  outcome.interrupted = got_signal() && !plan.trials.empty();
  outcome.ends.front() = role->state();
  if (other) {
    other->control().send({});
    outcome.ends.back() = state_of(other->control().receive());
  }
  return outcome;
}

void write_file(const std::string& file, const std::string& text, std::ios::openmode mode) {
  if (std::ofstream(file, mode) << text << std::flush) return;
  throw Error("--json: cannot write {}: {}; name a file that you can write to", in_quotes(file),
              error_text());
}

// Before the time is spent, and without harm to an earlier result.
void try_file(const std::string& file) {
  std::error_code shows_at_the_write;
  const bool is_new = !exists(std::filesystem::symlink_status(file, shows_at_the_write));
  write_file(file, "", std::ios::app);
  if (is_new) std::filesystem::remove(file);
}

int run(const Arguments& arguments) {
  refuse_idle_options(arguments);
  const Plan plan = plan_of(arguments);
  if (plan.mode == Mode::kServe) return serve();
  const bool saves_json = !plan.json_file.empty() && plan.json_file != "-";
  if (saves_json) try_file(plan.json_file);

  const Outcome outcome = measure(plan);
  if (saves_json) write_file(plan.json_file, json_text(plan, outcome), std::ios::trunc);
  print(plan.json_file == "-" ? json_text(plan, outcome) : summary(plan, outcome), true);
  const Verdict verdict = outcome.verdict();
  if (verdict.wrong_bytes == 0) return 0;
  throw Error(
      "wrong bytes arrived: {}, in {} of {} payloads; unless --faults did it, check cables, NICs and memory",
      verdict.wrong_bytes, verdict.wrong_payloads, verdict.payloads);
}

}  // namespace
}  // namespace perf

Command perf_command() {
  return {.name = "perf",
          .summary = "Measure a driver, or the stack on it, without MPI",
          .options = perf::plan_options(),
          .operands =
              "sluice perf [MODE] [OPTIONS]\n"
              "Through the stack: latency, rate or stream; with no MODE, all three.\n"
              "Raw datagrams: txonly sends to rxonly, and ping to echo.\n"
              "With both ends on this host, the default driver is memif. The default --peer-timeout is 5.",
          .main = perf::run};
}

}  // namespace sluice::tools
