#pragma once

#include <optional>
#include <string>

#include "base/time.hpp"
#include "driver/options.hpp"

namespace sluice {

// What the user chose. An empty path means "off".
struct Settings {
  DriverOptions driver;
  std::optional<Faults> faults;
  std::string stats_folder;
  std::string capture_folder;
  Duration peer_timeout = 60s;
  bool encrypt = false;
  std::string key_file;
};

}  // namespace sluice
