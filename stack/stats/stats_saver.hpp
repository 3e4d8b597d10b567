#pragma once

#include <future>
#include <mutex>

#include "driver/host/background_thread.hpp"
#include "stack/stats/stats_file.hpp"

namespace sluice {

// Between two saves of a rank.
Duration save_interval(uint64_t ranks);

// Keeps the stats file up to date, so that it outlives a rank that is killed. It writes on a thread of its
// own, since a shared file system may hang for longer than peers wait for a heartbeat.
class StatsSaver {
 public:
  // Throws Error.
  StatsSaver(std::filesystem::path file, const Launch& launch);

  // For the progress thread. True once for each save that is due, which then wants offer().
  bool is_due();
  // Saves them in the background, if anything of note has changed.
  void offer(Stats stats);

  // These two save every link. The first waits only briefly for the file system, as peers still need us.
  void save_soon(Stats stats);
  void save_last(Stats stats);

 private:
  struct Save {
    Stats stats;
    size_t most_links = SIZE_MAX;
    std::promise<void> done;
  };

  std::future<void> hand_over(Stats stats, size_t most_links);
  void run(const BackgroundThread& thread);
  void write(Stats stats, size_t most_links);

  std::filesystem::path file_;
  Duration interval_;
  Duration gap_;  // before the next save
  Time next_save_;
  std::vector<uint64_t> last_digest_;

  std::mutex offer_mutex_;
  std::optional<Save> offered_;
  Descriptor has_offer_;

  // The thread's own.
  Stats saved_;  // without its links
  bool stood_still_ = false;
  bool has_failed_ = false;

  BackgroundThread thread_;
};

}  // namespace sluice
