#pragma once

#include <map>

#include "pcap/capture.hpp"

struct bpf_program;  // NOLINT(readability-identifier-naming): libpcap's

namespace sluice::pcap {

// An expression of pcap-filter(7), compiled for each link type as it turns up.
class Filter {
 public:
  explicit Filter(std::string expression) : expression_(std::move(expression)) {}

  // Throws Error if the expression is wrong.
  bool passes(const Record& record);

 private:
  std::shared_ptr<bpf_program> compile(int link_type) const;

  std::string expression_;
  std::map<int, std::shared_ptr<bpf_program>> programs_;
};

}  // namespace sluice::pcap
