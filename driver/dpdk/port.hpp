#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "base/counters.hpp"
#include "driver/dpdk/eal.hpp"
#include "driver/driver.hpp"

struct rte_device;   // NOLINT(readability-identifier-naming): DPDK's name
struct rte_mempool;  // NOLINT(readability-identifier-naming): DPDK's name

namespace sluice::dpdk {

inline constexpr uint32_t kEthernetHeader = 14;
inline constexpr uint32_t kStandardMtu = 1500;
inline constexpr uint32_t kStandardRoom = 2048;

// Packet buffers for one driver. One thread at a time may use it.
class Pool {
 public:
  // Throws Error.
  Pool(uint32_t count, uint32_t room);
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;
  ~Pool();

  rte_mempool* get() const { return pool_; }

 private:
  ProcessGuard guard_;
  rte_mempool* pool_;
};

// An Ethernet device of DPDK's, with one queue each way. Errors give the cause alone; the caller knows the
// cure.
class Port {
 public:
  // `arguments` is empty or starts with a comma.
  Port(const std::string& name, const std::string& arguments);
  Port(const Port&) = delete;
  Port& operator=(const Port&) = delete;
  ~Port();

  // Returns the largest MTU up to `wanted` that the device takes.
  uint32_t configure(uint32_t wanted);
  // The pool must outlive the port.
  void start(const Pool& pool);

  // Stops and removes the device, without taking the control path's lock.
  void close();

  uint16_t id() const { return id_; }
  MacAddress mac() const;
  bool link_up() const;
  void collect_counters(Counters& counters);

 private:
  ProcessGuard guard_;
  rte_device* device_ = nullptr;
  uint16_t id_ = 0;
  uint64_t counted_overflows_ = 0;
  uint64_t counted_tx_errors_ = 0;
};

// Adds a number, so that each endpoint of a process can have a pool or a virtual device of the same kind.
std::string unique_name(const std::string& name);

}  // namespace sluice::dpdk
