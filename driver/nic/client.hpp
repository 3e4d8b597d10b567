#pragma once

#include <memory>

#include "driver/device.hpp"
#include "driver/options.hpp"

namespace sluice::nic {

// A device of datagrams whose port is lent by the `sluice nic` of this network namespace, or the one at the
// spec's socket file. Null if none runs. Throws Error if one runs and cannot be used.
std::unique_ptr<Device> attach(const DriverOptions& options);
// None unless `first` came from attach().
std::vector<std::unique_ptr<Device>> attach_other_rails(const Device& first, const DriverOptions& options);

}  // namespace sluice::nic
