#pragma once

#include <atomic>
#include <string>

// A NIC that acts as the source of one of DPDK's drivers says, for what no emulator has. It is the device
// net_model0. Its frames go through af_packet on eth1, and its control path is this file's, which stands in
// for DPDK's functions: distributions ship no headers with which to write a real driver.
namespace sluice {

struct ModelNic {
  // Set these before the device is opened.
  std::string driver = "net_iavf";
  bool shares_kernel_port = false;  // mlx4 and mlx5
  bool can_isolate = true;
  bool can_steer = true;
  uint32_t parents_mtu = 9000;  // of an ixgbe function
  uint16_t queues = 1;
  uint16_t kernels_vlan = 0;  // of eth1, as the kernels of most test machines have no VLANs
  std::string probe_failure;  // what the driver logs

  std::atomic<bool> has_link = true;
  std::atomic<int> failing_resets = 0;
  std::atomic<bool> has_hung = false;  // ena's watchdog, a timer, finds that out

  std::atomic<int> resets = 0;
  std::atomic<int> flows = 0;
  std::string last_flow;  // as in "vlan 7 198.19.0.1 port 7000 queue 0"
  bool is_promiscuous = false;
  bool takes_all_groups = false;
  std::atomic<bool> took_kernels_traffic = false;
  std::atomic<int> forbidden_calls = 0;  // that would crash a real driver

  // As its interrupt thread would. It passes no frames from then until it has been reset, or has recovered.
  void ask_for_reset();
  void begin_recovery();
  void end_recovery(bool worked);
  void unplug();
};

ModelNic& model_nic();

}  // namespace sluice
