#pragma once

#include <map>

#include "pcap/read/capture.hpp"

struct bpf_program;  // NOLINT(readability-identifier-naming): libpcap's

namespace sluice::pcap {

// An expression of pcap-filter(7), compiled for each link type as it turns up.
class Filter {
 public:
  // Throws Error unless the expression suits one of the link types.
  Filter(std::string expression, std::initializer_list<int> link_types);

  // No frame passes of a link type that the expression does not suit, which is reported once.
  bool passes(const Record& record);

 private:
  // Null if it fails, and then `why` is set.
  std::shared_ptr<bpf_program> compile(int link_type, std::string& why) const;

  std::string expression_;
  std::map<int, std::shared_ptr<bpf_program>> programs_;
};

}  // namespace sluice::pcap
