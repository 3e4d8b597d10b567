#include <filesystem>

#include "base/error.hpp"
#include "base/text.hpp"
#include "pcap/read/keylog.hpp"
#include "pcap/read/late_start.hpp"
#include "pcap/replay/listing.hpp"
#include "tools/command.hpp"
#include "tools/output.hpp"
#include "tools/progress.hpp"

namespace sluice::tools {
namespace {

class Player {
 public:
  explicit Player(std::span<const security::LinkSecrets> keys)
      : has_keys_(!keys.empty()), replay_(keys, listing_) {}

  void play(const std::string& path) {
    const std::string name = path == "-" ? "standard input" : in_quotes(path);
    if (std::error_code error; std::filesystem::is_directory(path, error)) {
      throw Error("{} is a folder; name one rank's capture in it", name);
    }
    const auto capture = pcap::open_capture(path);
    const bool shows_progress = isatty(STDOUT_FILENO) == 0;
    Progress progress(name);
    uint64_t count = 0;
    while (const auto record = capture->next()) {
      if (++count == 1) begin(*record, name);
      if (shows_progress) progress.update(count, *capture);
      listing_.move_to(++frames_, latest_ = record->time);
      replay_.add(*record);
      print(listing_.take(), false);
    }
    if (const std::string flaw = capture->flaw(); !flaw.empty()) {
      report(fmt::format("{} {}; it ends after frame {}", name, flaw, count));
    }
  }

  void finish() {
    replay_.finish();
    listing_.sum_up(replay_, has_keys_);
    print(listing_.take(), true);
  }

 private:
  void begin(const pcap::Record& first, const std::string& name) const {
    if (first.time < latest_) {
      throw Error("{} starts before the file before it ends; name the parts of one capture, oldest first",
                  name);
    }
    const auto late = pcap::late_start(first);
    if (late && frames_ == 0) report(fmt::format("{} {}", name, *late));
  }

  bool has_keys_;
  replay::Listing listing_;
  replay::Replay replay_;
  uint64_t frames_ = 0;
  Time latest_ = Time::min();
};

int run_replay(const Arguments& arguments) {
  if (arguments.operands.empty()) throw Error("name the capture to replay, or - for standard input");
  const auto key_log = arguments.options.find("--keylog");
  std::vector<security::LinkSecrets> keys;
  if (key_log != arguments.options.end()) keys = pcap::read_key_log(key_log->second);
  Player player(keys);
  for (const std::string& path : arguments.operands) player.play(path);
  player.finish();
  return 0;
}

}  // namespace

Command replay_command() {
  return {
      .name = "replay",
      .summary = "Feed a capture to the receive path, and list what it delivers and drops",
      .options = {{"--keylog", "FILE", "Check tags and deliver messages, with the keys of `run --keylog`"}},
      .operands = "FILE...: a pcap or pcapng capture, or its parts in order; - for standard input",
      .main = run_replay};
}

}  // namespace sluice::tools
