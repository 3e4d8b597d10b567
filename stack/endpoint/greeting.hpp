#pragma once

#include "stack/core/core.hpp"
#include "stack/settings/settings.hpp"
#include "stack/stats/launch.hpp"

namespace sluice {

// The lines with which rank 0 starts a job and, if anything was unhealthy, ends it.
class Greeting {
 public:
  Greeting(const Settings& settings, const Launch& launch, std::string driver, core::Core& core);

  // The first line comes once every rank is known.
  void on_peer_added();
  void on_close();

 private:
  core::Core& core_;
  std::string driver_;
  std::string job_;
  std::string stats_folder_;
  std::optional<uint32_t> ranks_;
  bool is_on_;
  bool is_one_host_;
  bool has_greeted_ = false;
};

}  // namespace sluice
