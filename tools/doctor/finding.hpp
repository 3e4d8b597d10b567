#pragma once

#include <string>
#include <vector>

namespace sluice::tools {

enum class Health {
  kOk,
  kWarning,
  kUnavailable,  // something that a job with these settings does not need
  kFailed,       // makes `sluice doctor` exit with 1
};

struct Finding {
  Health health;
  std::string subject;
  std::string text;  // what was found and, unless all is well, the cure
};

using Findings = std::vector<Finding>;

}  // namespace sluice::tools
