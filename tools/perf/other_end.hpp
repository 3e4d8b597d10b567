#pragma once

#include "driver/host/descriptor.hpp"
#include "tools/perf/line.hpp"

namespace sluice::tools::perf {

// A child that runs `sluice perf serve`, on this host or through the plan's command. That ends by itself when
// its line closes, so also when this process is killed.
class OtherEnd {
 public:
  // Throws Error.
  explicit OtherEnd(const Plan& plan);
  OtherEnd(const OtherEnd&) = delete;
  OtherEnd& operator=(const OtherEnd&) = delete;
  ~OtherEnd();

  Line& line() { return line_; }

 private:
  bool has_ended() const;

  pid_t child_ = 0;
  Descriptor socket_;
  Line line_;
};

}  // namespace sluice::tools::perf
