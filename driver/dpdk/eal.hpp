#pragma once

#include <unistd.h>

#include <functional>
#include <mutex>
#include <string>

// DPDK's process-wide environment, run as a guest in someone else's program.
namespace sluice::dpdk {

// Only what is touched counts, unless a PCI device locks it all. From DPDK 23.11 each page is then a
// mapping of VFIO's, which allows 65,535.
inline constexpr size_t kMemoryWithoutHugepages = size_t{248} << 20;

bool has_free_hugepages();

// Starts DPDK unless it is running. Throws Error.
void start_eal(bool with_pci);

// Starts DPDK, and throws Error unless it has the driver of a virtual device such as net_memif.
void require_device_driver(const std::string& device);

// Held while ports and pools are made or destroyed, which DPDK does not allow two threads to do at once.
std::unique_lock<std::recursive_mutex> lock_control_path();

// DPDK prints nothing. This gives the first error that it has logged since the last call, in quotes, or else
// the text of the error number.
std::string take_failure(int error_number);

// Runs the task between two of DPDK's own callbacks, and waits for it.
void run_on_interrupt_thread(const std::function<void()>& task);

// A forked child shares DPDK's memory and devices with its parent, so it must not clean them up.
class ProcessGuard {
 public:
  bool in_forked_child() const { return getpid() != owner_; }

 private:
  pid_t owner_ = getpid();
};

}  // namespace sluice::dpdk
