#include <thread>

#include "base/error.hpp"
#include "base/text.hpp"
#include "tools/option_values.hpp"
#include "tools/output.hpp"
#include "tools/page_file.hpp"
#include "tools/top/job.hpp"
#include "tools/top/screen.hpp"
#include "tools/top/stats_client.hpp"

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

// The endpoints of this host, or those of a whole job.
struct Subject {
  std::optional<std::string> job;

  Snapshots query() const { return job ? query_job(*job) : query_endpoints(); }
  View view(const Snapshots& before, const Snapshots& now) const {
    return job ? job_view(before, now) : live_view(before, now);
  }
};

void watch(const Subject& subject, Duration interval) {
  Snapshots before;
  Snapshots now = subject.query();
  for (Screen screen; screen.show(subject.view(before, now), interval);)
    before = std::exchange(now, subject.query());
}

void print_reports(const Subject& subject, Duration interval, uint64_t count) {
  Snapshots before = subject.query();
  for (uint64_t i = 0; i < count; ++i) {
    std::this_thread::sleep_for(interval);
    Snapshots now = subject.query();
    if (i > 0) print("\n", true);
    show(subject.view(before, now));
    before = std::move(now);
  }
}

void check_choices(const Arguments& arguments) {
  const auto has = [&](const char* option) { return arguments.options.contains(option); };
  const Words& folders = arguments.operands;
  if (folders.size() > 1)
    throw Error("`sluice top` reads one folder; name the one that was given to --stats");
  if ((has("--prometheus") || !folders.empty()) && (has("--interval") || has("--count"))) {
    throw Error("a folder or --prometheus gives totals, once; leave out --interval and --count");
  }
  if (has("--job") && (has("--prometheus") || !folders.empty()))
    throw Error("--job watches a running job; leave out the folder and --prometheus");
  if (has("--html") && (has("--prometheus") || folders.empty()))
    throw Error("--html draws a folder of --stats files; run `sluice top DIR --html FILE`");
}

int top(const Arguments& arguments) {
  const auto has = [&](const char* option) { return arguments.options.contains(option); };
  const Words& folders = arguments.operands;
  check_choices(arguments);
  const auto interval = std::chrono::round<Duration>(
      std::chrono::duration<double>(number_option(arguments, "--interval", 0.1, 3600)));
  const auto count = static_cast<uint64_t>(number_option(arguments, "--count", 1, 1e9));
  const Subject subject{has("--job") ? std::optional(arguments.options.at("--job")) : std::nullopt};

  if (has("--html")) {
    const std::string& file = arguments.options.at("--html");
    check_page_path(file);
    write_page(file, job_page(newest_job(saved_snapshots(folders.front()))));
  } else if (!folders.empty()) {
    const Snapshots snapshots = saved_snapshots(folders.front());
    has("--prometheus") ? print(prometheus_text(snapshots), true) : show(folder_view(snapshots));
  } else if (has("--prometheus")) {
    const Snapshots snapshots = query_endpoints();
    for (const std::string& problem : snapshots.problems) report(problem);
    print(prometheus_text(snapshots), true);
  } else if (Screen::is_available() && !has("--count")) {
    watch(subject, interval);
  } else {
    print_reports(subject, interval, count);
  }
  return 0;
}

}  // namespace

Command top_command() {
  return {.name = "top",
          .summary = "Show the rates, resends, drops and round trips of this host's ranks, or of a job's",
          .options = {{"--job", "JOB", "Show that job's ranks on all hosts, with the worst first"},
                      {"--html", "FILE",
                       "With a folder, write a page that maps traffic, resends and waiting by rank"},
                      {"--interval", "SECONDS", "Time between two looks (default 1)"},
                      {"--count", "N", "Print N plain reports and end; into a pipe, the default is 1"},
                      {"--prometheus", "", "Print every counter once, as Prometheus text"}},
          .operands = "With a folder of --stats files, it sums that up instead: sluice top [OPTIONS] DIR",
          .main = top};
}

}  // namespace sluice::tools
