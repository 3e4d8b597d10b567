#include "stack/endpoint/greeting.hpp"

#include "base/format.hpp"
#include "base/text.hpp"
#include "driver/spec.hpp"
#include "stack/stats/stats_file.hpp"

namespace sluice {

Greeting::Greeting(const Settings& settings, const Launch& launch, std::string driver, core::Core& core)
    : core_(core),
      driver_(std::move(driver)),
      job_(as_text(
          job_name(launch.scheduler_job, launch.job, world_text(wire::decode_address(core.address()).job)))),
      stats_folder_(settings.stats_folder),
      ranks_(launch.ranks),
      is_on_(settings.greets && !settings.quiet && core.peers()[core::kSelf].rank() == 0U),
      is_one_host_(parse_driver_spec(settings.driver.spec).kind == DriverSpec::Kind::kMemif) {
  on_peer_added();
}

void Greeting::on_peer_added() {
  if (!is_on_ || !ranks_ || core_.peers().ranks() < *ranks_ || std::exchange(has_greeted_, true)) return;
  report(fmt::format("version {}, driver {}, job {} with {} on {}", SLUICE_VERSION, driver_, job_,
                     counted(*ranks_, "rank{}"),
                     counted(is_one_host_ ? 1 : core_.peers().count_hosts(), "host{}")));
}

void Greeting::on_close() {
  const std::string trouble = is_on_ ? core_.trouble() : "";
  if (trouble.empty()) return;
  report(fmt::format("job {} was not healthy: {}; {}", job_, trouble,
                     stats_folder_.empty() ? "run it with --stats DIR, and then see `sluice why DIR`"
                                           : "see `sluice why` on " + in_quotes(stats_folder_)));
}

}  // namespace sluice
