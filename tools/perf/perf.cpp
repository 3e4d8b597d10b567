#include <csignal>
#include <fstream>
#include <random>

#include "base/text.hpp"
#include "tools/cores.hpp"
#include "tools/output.hpp"
#include "tools/perf/other_end.hpp"
#include "tools/perf/report/json.hpp"
#include "tools/perf/report/table.hpp"
#include "tools/perf/signals.hpp"
#include "tools/perf/watch.hpp"
#include "tools/process.hpp"

namespace sluice::tools {
namespace perf {
namespace {

std::unique_ptr<Side> open_side(const Plan& plan) {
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

// The other end's part. The first note holds its options and the sender's address, and it answers with its
// own. At the second, it closes its driver and gives its counters.
int serve() {
  if (isatty(STDIN_FILENO) != 0 || isatty(STDOUT_FILENO) != 0) {
    throw Error("`sluice perf serve` is started by a sender, with no terminal; give that --via 'ssh HOST'");
  }
  end_on_signals({SIGTERM, SIGHUP});
  Line line(STDIN_FILENO, STDOUT_FILENO, "start it again");
  Plan plan;
  std::unique_ptr<Side> side;
  try {
    ControlMessage order = line.receive();
    plan = plan_of({.options = order, .operands = {order["mode"]}});
    set_variables({{kJobVariable, order["job"]}});
    side = open_side(plan);
    side->meet(order["address"]);
    ControlMessage answer = note_of(side->state());
    answer["address"] = side->address();
    line.send(answer);

    Watch watch(plan, *side, &line);
    side->run(watch, [](const Result&) {});
    if (got_signal()) throw Error("stopped by a signal; run it again for a result");
    line.receive();
    const End end = side->state();
    side.reset();
    line.send(note_of(end));
    return 0;
  } catch (const std::exception& error) {
    line.send_error(error.what());
    return 1;
  }
}

End introduce(const Plan& plan, Side& side, Line& line) {
  ControlMessage order = plan.peer_arguments->options;
  order["mode"] = plan.peer_arguments->operands.front();
  order["job"] = environment_value(kJobVariable);
  order["address"] = side.address();
  line.send(order);
  ControlMessage answer = line.receive();
  side.meet(answer["address"]);
  return end_of(answer);
}

// Where the text goes, unless JSON takes its place.
void show(const Plan& plan, const std::string& text) {
  if (plan.json_file != "-") print(text, true);
}

Outcome measure(const Plan& plan) {
  std::optional<OtherEnd> other;
  if (plan.peer_arguments) {
    // So that two runs over memif do not meet.
    std::random_device random;
    set_variables({{kJobVariable, fmt::format("perf-{:08x}", random())}});
    other.emplace(plan);
  }
  end_on_signals({SIGINT, SIGTERM, SIGHUP});
  const std::unique_ptr<Side> side = open_side(plan);
  Outcome outcome{.ends = {side->state()}};
  if (other) outcome.ends.push_back(introduce(plan, *side, other->line()));
  show(plan, introduction(plan, outcome.ends));
  if (plan.trials.empty())
    report(fmt::format("waiting; give the sender --to {}", to_string(outcome.ends.front().address)));

  Watch watch(plan, *side, other ? &other->line() : nullptr);
  side->run(watch, [&](const Result& result) {
    outcome.results.push_back(result);
    watch.clear_status();
    show(plan, newest_row(outcome.results));
  });
  outcome.interrupted = got_signal() && !plan.trials.empty();
  outcome.ends.front() = side->state();
  if (other) {
    other->line().send({});
    outcome.ends.back() = end_of(other->line().receive());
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
