#pragma once

#include <memory>

#include "driver/device.hpp"
#include "driver/options.hpp"

namespace sluice::dpdk {

// One end of a point-to-point link between the two ranks of a job. It does not wait for the other end: the
// two connect while they poll. Throws Error.
std::unique_ptr<Device> open_memif(const DriverOptions& options);

}  // namespace sluice::dpdk
