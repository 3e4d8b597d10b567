#pragma once

#include <memory>

#include "base/counters.hpp"
#include "driver/driver.hpp"
#include "stack/net/frames.hpp"

namespace sluice::net {

// Makes a driver of datagrams from a FrameDriver, without copying them. It answers ARP and ping.
std::unique_ptr<Driver> over_ethernet(std::unique_ptr<Driver> frames, Counters& counters);

}  // namespace sluice::net
