#include <pcap/dlt.h>

#include <csignal>
#include <filesystem>
#include <fstream>

#include "base/error.hpp"
#include "base/text.hpp"
#include "driver/host/descriptor.hpp"
#include "driver/syntax.hpp"
#include "pcap/read/filter.hpp"
#include "pcap/read/folder.hpp"
#include "pcap/read/keylog.hpp"
#include "pcap/read/late_start.hpp"
#include "pcap/report/frame_views.hpp"
#include "pcap/report/report.hpp"
#include "pcap/report/wording.hpp"
#include "tools/command.hpp"
#include "tools/output.hpp"
#include "tools/page_file.hpp"
#include "tools/progress.hpp"

namespace sluice::tools {
namespace {

namespace fs = std::filesystem;

volatile std::sig_atomic_t interrupted = 0;

// The first signal ends the reading, and the report follows. A second Ctrl-C ends the program; a second
// SIGTERM does not, as timeout(1) sends two.
void stop_on_signals() {
  struct sigaction action{};
  action.sa_handler = [](int) { interrupted = 1; };
  sigaction(SIGTERM, &action, nullptr);
  action.sa_flags = SA_RESETHAND;
  sigaction(SIGINT, &action, nullptr);
}

std::optional<std::string> option(const Arguments& arguments, const char* name) {
  const auto found = arguments.options.find(name);
  return found == arguments.options.end() ? std::nullopt : std::optional(found->second);
}

std::optional<uint64_t> number_option(const Arguments& arguments, const char* name) {
  const auto given = option(arguments, name);
  if (!given) return std::nullopt;
  const std::string_view text = trimmed(*given);
  const auto number = syntax::number<uint64_t>(text);
  if (number.value_or(0) == 0) throw Error("{}: {} is not a number from 1 up", name, in_quotes(text));
  return number;
}

std::unique_ptr<pcap::Capture> open_file(const std::string& file) {
  std::error_code error;
  if (const fs::directory_iterator folder(file, error); !error) {
    throw Error("the folder {} has no .pcap file or other capture; name one", in_quotes(file));
  }
  return pcap::open_capture(file);
}

class Inspection {
 public:
  Inspection(const Arguments& arguments, bool numbers_files)
      : json_(option(arguments, "--json")),
        numbers_files_(numbers_files),
        page_(option(arguments, "--html")),
        wanted_(number_option(arguments, "--frame")),
        left_(number_option(arguments, "--count").value_or(UINT64_MAX)),
        analysis_(page_.has_value(), numbers_files) {
    if (const auto text = option(arguments, "--filter")) {
      filter_ = pcap::Filter(*text, {DLT_EN10MB, DLT_LINUX_SLL2});
    }
    if (const auto text = option(arguments, "--inner-filter")) inner_filter_ = pcap::Filter(*text, {DLT_RAW});
    if (wanted_ && (numbers_files || page_ || filter_ || inner_filter_)) {
      throw Error("--frame shows one frame of one capture; leave out other captures, --html and filters");
    }
    if (page_) check_page_path(*page_);
    if (const auto path = option(arguments, "--keylog")) keys_ = pcap::read_key_log(*path);
  }

  void read(pcap::Capture& capture, const std::string& name, bool is_stream) {
    files_++;
    analysis_.begin_source(name);
    const uint64_t count = read_frames(capture, name, is_stream);
    std::string flaw = interrupted && !is_stream ? "was read only in part" : capture.flaw();
    if (interrupted && name == kStandardInput) flaw.clear();
    if (!flaw.empty()) report(flaw = fmt::format("{} {}; it ends after frame {}", name, flaw, count));
    analysis_.end_source(flaw);
    if (wanted_ && count < *wanted_) throw Error("{} has no frame {}; its last is {}", name, *wanted_, count);
  }

  // One that cannot be read does not cost the report on the others.
  void read_file(const std::string& file) {
    std::unique_ptr<pcap::Capture> capture;
    try {
      capture = open_file(file);
    } catch (const Error& error) {
      files_++;
      unreadable_++;
      report(error.what());
      analysis_.add_flaw(error.what());
      return;
    }
    const bool is_stream = file == "-";
    read(*capture, is_stream ? std::string(kStandardInput) : in_quotes(file), is_stream);
  }

  void skip(const pcap::SkippedFile& file) {
    const pcap::Finding finding = pcap::finding_of(file);
    report(fmt::format("{}, {}", finding.what, finding.where));
    analysis_.add_skipped(file);
  }

  bool is_over() const { return left_ == 0 || interrupted != 0; }

  // Gives the exit status.
  int finish() {
    if (unreadable_ > 0 && unreadable_ == files_) return 1;
    const pcap::Summary summary = analysis_.finish();
    if (page_) write_page(*page_, pcap::html_report(summary));
    print(json_ || wanted_ ? "" : pcap::text_report(summary), true);
    if (json_ && !summary.unexamined.empty()) report(pcap::unexamined_of(summary));
    return unreadable_ == 0 ? 0 : 1;
  }

  static constexpr std::string_view kStandardInput = "standard input";

 private:
  uint64_t read_frames(pcap::Capture& capture, const std::string& name, bool is_stream) {
    pcap::Decoder decoder(keys_);
    pcap::FieldReader fields;
    Progress progress(name);
    const bool shows_progress = !json_ || isatty(STDOUT_FILENO) == 0;
    uint64_t count = 0;
    while (!is_over() && count != wanted_) {
      const auto record = capture.next();
      if (!record) break;
      if (++count == 1) note_late_start(*record, name);
      if (shows_progress) progress.update(count, capture);
      if (filter_ && !filter_->passes(*record)) continue;
      const pcap::Frame& frame = decoder.decode(count, *record);
      if (inner_filter_ && !passes_inner_filter(frame.layers.ip_packet)) continue;
      left_--;
      analysis_.add(frame);
      if (json_ || wanted_) show(frame, fields.read(frame), is_stream);
    }
    return count;
  }

  void note_late_start(const pcap::Record& first, const std::string& name) {
    const auto late = pcap::late_start(first);
    if (!late) return;
    const std::string flaw = fmt::format("{} {}", name, *late);
    report(flaw);
    analysis_.add_flaw(flaw);
  }

  bool passes_inner_filter(Bytes packet) {
    return inner_filter_->passes(
        {.link_type = DLT_RAW, .bytes = packet, .length = static_cast<uint32_t>(packet.size())});
  }

  void show(const pcap::Frame& frame, const std::vector<pcap::PacketFields>& packets, bool flush) const {
    if (wanted_ && frame.number != *wanted_) return;
    print(json_ ? pcap::json_line(frame, packets, numbers_files_ ? files_ : 0)
                : pcap::frame_page(frame, packets),
          flush);
  }

  bool json_;
  bool numbers_files_;
  std::optional<std::string> page_;
  std::optional<uint64_t> wanted_;
  uint64_t left_;
  std::optional<pcap::Filter> filter_;
  std::optional<pcap::Filter> inner_filter_;
  std::vector<security::LinkSecrets> keys_;
  pcap::Analysis analysis_;
  size_t files_ = 0;
  size_t unreadable_ = 0;
};

int inspect(const Arguments& arguments) {
  const auto [files, skipped] = pcap::expand_folders(arguments.operands);
  const auto interface = option(arguments, "--interface");
  if (files.empty() != interface.has_value()) {
    throw Error("name what to inspect: either captures, with - for standard input, or --interface IFACE");
  }
  Inspection inspection(arguments, files.size() > 1);
  stop_on_signals();
  if (interface) {
    const auto capture = pcap::open_interface(*interface, [] { return interrupted != 0; });
    report(fmt::format("listening on {}; Ctrl-C ends it", in_quotes(*interface)));
    inspection.read(*capture, in_quotes(*interface), true);
  }
  for (const pcap::SkippedFile& file : skipped) inspection.skip(file);
  for (const std::string& file : files) {
    if (inspection.is_over()) {
      inspection.skip({file, "as the reading had been stopped"});
    } else {
      inspection.read_file(file);
    }
  }
  return inspection.finish();
}

}  // namespace

Command inspect_command() {
  return {.name = "inspect",
          .summary = "Say what went wrong in a capture, and where",
          .options = {{"--json", "", "Print one line for each frame instead of the report"},
                      {"--frame", "N", "Show frame N's bytes and fields instead of the report"},
                      {"--html", "FILE", "Also write a page with plots and a loss matrix"},
                      {"--keylog", "FILE", "Check tags with the keys that `run --keylog` wrote"},
                      {"--filter", "BPF", "Take only the frames that match, as tcpdump does"},
                      {"--inner-filter", "BPF", "The same, for the IP packet inside all tags and tunnels"},
                      {"--interface", "IFACE", "Listen on an interface until Ctrl-C"},
                      {"--count", "N", "Stop after N frames"}},
          .operands =
              "FILE...: pcap, pcapng or usNIC console dumps, also in gzip, zstd or lz4; a folder of "
              "captures; - for standard input",
          .main = inspect};
}

}  // namespace sluice::tools
