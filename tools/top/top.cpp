#include <thread>

#include "base/error.hpp"
#include "base/text.hpp"
#include "tools/option_values.hpp"
#include "tools/output.hpp"
#include "tools/top/screen.hpp"

namespace sluice::tools {
namespace {

double number_option(const Arguments& arguments, const std::string& name, double least, double most) {
  double number = 1;
  with_option(arguments, name, [&](auto text) { number = parse_number<double>(text, least, most); });
  return number;
}

void show(const View& view) {
  for (const std::string& line : lines_of(view)) print(line + '\n', true);
}

Snapshots snapshots_in(const std::string& folder) {
  Snapshots snapshots = read_stats_folder(folder);
  for (const std::string& problem : snapshots.problems) report(problem);
  if (snapshots.endpoints.empty()) {
    throw Error("{} holds no stats; ranks write them when they close, if the job was run with --stats",
                in_quotes(folder));
  }
  return snapshots;
}

void watch(Duration interval) {
  Snapshots before;
  for (Screen screen;;) {
    Snapshots now = query_endpoints();
    if (!screen.show(live_view(before, now), interval)) return;
    before = std::move(now);
  }
}

void print_reports(Duration interval, uint64_t count) {
  Snapshots before = query_endpoints();
  for (uint64_t i = 0; i < count; ++i) {
    std::this_thread::sleep_for(interval);
    Snapshots now = query_endpoints();
    if (i > 0) print("\n", true);
    show(live_view(before, now));
    before = std::move(now);
  }
}

int top(const Arguments& arguments) {
  const auto has = [&](const char* option) { return arguments.options.contains(option); };
  const Words& folders = arguments.operands;
  if (folders.size() > 1)
    throw Error("`sluice top` reads one folder; name the one that was given to --stats");
  if ((has("--prometheus") || !folders.empty()) && (has("--interval") || has("--count"))) {
    throw Error("a folder or --prometheus gives totals, once; leave out --interval and --count");
  }
  const auto interval = std::chrono::round<Duration>(
      std::chrono::duration<double>(number_option(arguments, "--interval", 0.1, 3600)));
  const auto count = static_cast<uint64_t>(number_option(arguments, "--count", 1, 1e9));

  if (!folders.empty()) {
    const Snapshots snapshots = snapshots_in(folders.front());
    has("--prometheus") ? print(prometheus_text(snapshots), true) : show(folder_view(snapshots));
  } else if (has("--prometheus")) {
    const Snapshots snapshots = query_endpoints();
    for (const std::string& problem : snapshots.problems) report(problem);
    print(prometheus_text(snapshots), true);
  } else if (Screen::is_available() && !has("--count")) {
    watch(interval);
  } else {
    print_reports(interval, count);
  }
  return 0;
}

}  // namespace

Command top_command() {
  return {.name = "top",
          .summary = "Show the rates, resends, drops and round trips of this host's ranks",
          .options = {{"--interval", "SECONDS", "Time between two looks (default 1)"},
                      {"--count", "N", "Print N plain reports and end; into a pipe, the default is 1"},
                      {"--prometheus", "", "Print every counter once, as Prometheus text"}},
          .operands = "With a folder of --stats files, it sums that up instead: sluice top [OPTIONS] DIR",
          .main = top};
}

}  // namespace sluice::tools
