#pragma once

#include "tools/why/cause.hpp"

namespace sluice::tools {

// Why a job is stuck or slow.
struct Diagnosis {
  enum class Source : uint8_t { kLive, kFolder };

  // `job` has at least one endpoint.
  Diagnosis(const Snapshots& job, Source source);

  // "stuck: ...", from the first cause.
  std::string headline() const;
  std::vector<std::string> lines() const;
  std::string json() const;

  Ranks ranks;
  std::string job_name;
  Causes causes;  // the likeliest first; never empty
  std::string census;
  std::vector<std::string> notes;  // on what could not be seen
};

}  // namespace sluice::tools
