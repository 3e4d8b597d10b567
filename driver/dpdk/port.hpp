#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "base/counters.hpp"
#include "driver/device.hpp"
#include "driver/dpdk/eal.hpp"

struct rte_device;   // NOLINT(readability-identifier-naming): DPDK's name
struct rte_mempool;  // NOLINT(readability-identifier-naming): DPDK's name

namespace sluice::dpdk {

inline constexpr uint32_t kEthernetHeader = 14;
inline constexpr uint32_t kStandardMtu = 1500;
inline constexpr uint32_t kStandardRoom = 2048;

// Packet buffers for one queue. One thread at a time may use it.
class Pool {
 public:
  // A `node` of -1 is any NUMA node. Throws Error.
  Pool(uint32_t count, uint32_t room, int node = -1);
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;
  ~Pool();

  rte_mempool* get() const { return pool_; }

 private:
  ProcessGuard guard_;
  rte_mempool* pool_;
};

// An Ethernet device of DPDK's. Errors give the cause alone; the caller knows the cure.
class Port {
 public:
  // `arguments` is empty or starts with a comma. Of a device with several ports it takes the one with that
  // MAC address, or else the first.
  Port(const std::string& name, const std::string& arguments, const MacAddress& preferred = {});
  Port(const Port&) = delete;
  Port& operator=(const Port&) = delete;
  ~Port();

  struct Settings {
    uint32_t mtu = kStandardMtu;
    uint16_t queues = 1;
    uint16_t vlan = 0;
    bool udp_checksums = false;
    bool insists_on_mtu = false;
  };

  // Returns as much of what is wanted as the device can do. Several queues share what arrives by its ports.
  Settings configure(Settings wanted);
  // The pool must outlive the port.
  void set_up_queue(uint16_t queue, const Pool& pool);
  void start();
  // Has the frames for that group arrive too, and those for all IPv6 nodes.
  void listen_to(const MacAddress& group);
  // After it, the port must be configured again. It keeps its MAC address.
  void reset(const MacAddress& mac);

  // Stops and removes the device, without taking the control path's lock.
  void close();

  uint16_t id() const { return id_; }
  std::string_view driver() const { return driver_; }
  // The index of the kernel's interface for the same port, or 0.
  uint32_t kernel_interface() const;
  int numa_node() const;
  MacAddress mac() const;
  bool link_up() const;
  uint32_t megabits() const;  // 0 if it is not known
  // A virtual NIC may go faster than it says.
  bool has_true_speed() const;
  // Of a VLAN into which its parent has put it.
  bool shows_its_parents_tag() const;
  void collect_counters(Counters& counters);

 private:
  ProcessGuard guard_;
  rte_device* device_ = nullptr;
  uint16_t id_ = 0;
  std::string driver_;
  uint32_t mtu_ = 0;
  uint16_t vlan_to_admit_ = 0;
  uint64_t counted_overflows_ = 0;
  uint64_t counted_tx_errors_ = 0;
};

// Adds a number, so that each endpoint of a process can have a pool or a virtual device of the same kind.
std::string unique_name(const std::string& name);

}  // namespace sluice::dpdk
