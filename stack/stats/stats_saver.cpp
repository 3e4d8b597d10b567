#include "stack/stats/stats_saver.hpp"

#include <sys/eventfd.h>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/text.hpp"

namespace sluice {
namespace {

constexpr Duration kShortestInterval = 2s;
// The ranks take turns, so a job of any size writes at most 200 files a second, each of bounded size.
constexpr Duration kTurn = 5ms;
constexpr size_t kMostLinks = 128;
constexpr Duration kBriefWait = 500ms;

size_t stalled_links(const Stats& stats) {
  return std::ranges::count_if(stats.peers,
                               [](const LinkStats& link) { return link.stalled >= kStandstill; });
}

// Heartbeats and the passing of time change nothing here.
std::vector<uint64_t> digest_of(const Stats& stats) {
  std::vector<uint64_t> digest{stats.operations, static_cast<uint64_t>(stats.state),
                               stats.quiet >= kStandstill, stats.waits.size(), stalled_links(stats)};
  stats.counters.for_each([&](std::string_view name, uint64_t value) {
    if (name.starts_with("drop_") || name == "retransmits" || name == "peers_lost") digest.push_back(value);
  });
  return digest;
}

Descriptor open_event() {
  Descriptor event(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  if (!event) throw Error("cannot start to save stats: {}; raise \"ulimit -n\"", error_text());
  return event;
}

}  // namespace

Duration save_interval(uint64_t ranks) {
  return std::max(kShortestInterval, static_cast<int64_t>(std::min(ranks, wire::kRankBits)) * kTurn);
}

StatsSaver::StatsSaver(std::filesystem::path file, const Launch& launch)
    : file_(std::move(file)),
      interval_(save_interval(launch.ranks.value_or(1))),
      // The first save of a small job shows little but that it began.
      gap_(interval_ == kShortestInterval ? interval_ / 2 : interval_),
      next_save_(steady_now() + launch.rank.value_or(0) * kTurn),
      has_offer_(open_event()),
      thread_("sluice-stats", [this](const BackgroundThread& thread) { run(thread); }) {}

bool StatsSaver::is_due() {
  const Time now = steady_now();
  if (now < next_save_) return false;
  next_save_ = now + std::exchange(gap_, interval_);
  return true;
}

void StatsSaver::offer(Stats stats) {
  std::vector<uint64_t> digest = digest_of(stats);
  if (digest == last_digest_) return;
  last_digest_ = std::move(digest);
  hand_over(std::move(stats), kMostLinks);
}

void StatsSaver::save_soon(Stats stats) { hand_over(std::move(stats), SIZE_MAX).wait_for(kBriefWait); }

void StatsSaver::save_last(Stats stats) { hand_over(std::move(stats), SIZE_MAX).wait(); }

// It takes the place of a save that has not begun, unless that is newer.
std::future<void> StatsSaver::hand_over(Stats stats, size_t most_links) {
  Save save{std::move(stats), most_links};
  std::future<void> done = save.done.get_future();
  const std::lock_guard hold(offer_mutex_);
  if (!offered_ || offered_->stats.age <= save.stats.age) offered_ = std::move(save);
  eventfd_write(has_offer_.get(), 1);
  return done;
}

void StatsSaver::run(const BackgroundThread& thread) {
  while (thread.sleep(kNever, has_offer_)) {
    std::unique_lock hold(offer_mutex_);
    eventfd_t count = 0;
    eventfd_read(has_offer_.get(), &count);
    std::optional<Save> save = std::exchange(offered_, std::nullopt);
    hold.unlock();
    if (!save) continue;
    if (save->stats.age >= saved_.age) write(std::move(save->stats), save->most_links);
    save->done.set_value();
  }
}

void StatsSaver::write(Stats stats, size_t most_links) {
  // A stuck job is killed rank by rank, and the first death fails the operations that explain it.
  stood_still_ &= stats.operations == saved_.operations && stats.state != Stats::State::kClosed;
  if (stood_still_ && stats.counters.peers_lost > 0) {
    stats.state = saved_.state;
    stats.waits = saved_.waits;
  }
  stood_still_ |= stats.quiet >= kStandstill && !stats.waits.empty() && stalled_links(stats) == 0;
  try {
    write_stats(file_, stats_text(stats, most_links));
    has_failed_ = false;
  } catch (const std::exception& error) {
    if (!std::exchange(has_failed_, true)) report(error.what());
  }
  saved_ = std::move(stats);
  saved_.peers = std::vector<LinkStats>();
}

}  // namespace sluice
