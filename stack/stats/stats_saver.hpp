#pragma once

#include <mutex>

#include "driver/host/background_thread.hpp"
#include "stack/stats/stats_file.hpp"

namespace sluice {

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

  // Saves them now, with every link.
  void save(Stats stats);

 private:
  void run(const BackgroundThread& thread);
  void write(Stats stats, size_t most_links);

  std::filesystem::path file_;
  Duration interval_;
  Duration gap_;  // before the next save
  Time next_save_;
  std::vector<uint64_t> last_digest_;

  std::mutex offer_mutex_;
  std::optional<Stats> offered_;
  Descriptor has_offer_;

  std::mutex file_mutex_;
  Stats saved_;  // without its links
  bool stood_still_ = false;
  bool has_failed_ = false;

  BackgroundThread thread_;
};

}  // namespace sluice
