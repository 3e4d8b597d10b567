#pragma once

#include <algorithm>
#include <cstdlib>

#include "pcap/report/frame_views.hpp"
#include "pcap/report/report.hpp"

namespace sluice::pcap {

// Takes frames through all that `sluice inspect` does, and aborts if a control character gets out.
class Inspection {
 public:
  explicit Inspection(std::span<const security::LinkSecrets> keys = {}) : decoder_(keys) { next_source(); }

  void add(Record record) {
    // A buffer of the exact size, so that the sanitizer sees a read past the frame.
    const std::vector<std::byte> bytes(record.bytes.begin(), record.bytes.end());
    record.bytes = bytes;
    const Frame& frame = decoder_.decode(++count_, record);
    analysis_.add(frame);
    const std::vector<PacketFields> packets = fields_.read(frame);
    check(json_line(frame, packets, 0));
    // Printing every byte takes long.
    if (count_ <= 2) check(frame_page(frame, packets));
  }

  void next_source() {
    analysis_.end_source("");
    analysis_.begin_source("capture");
  }

  void finish(const std::string& flaw) {
    analysis_.end_source(flaw);
    const Summary summary = analysis_.finish();
    check(text_report(summary));
    check(html_report(summary));
  }

 private:
  static void check(const std::string& text) {
    if (std::ranges::any_of(text, [](char c) { return c != '\n' && (c < ' ' || c > '~'); })) std::abort();
  }

  Decoder decoder_;
  FieldReader fields_;
  Analysis analysis_{true, true};
  uint64_t count_ = 0;
};

}  // namespace sluice::pcap
