#include "driver/dpdk/pci/pci.hpp"

#include <fcntl.h>
#include <net/if.h>

#include <filesystem>
#include <fstream>

#include "base/error.hpp"
#include "driver/dpdk/eal.hpp"
#include "driver/host/descriptor.hpp"
#include "driver/host/privileges.hpp"

namespace sluice::dpdk {
namespace {

namespace fs = std::filesystem;

constexpr size_t kLockedWithHugepages = size_t{64} << 20;

// Empty if there is no such link.
std::string link_name(const fs::path& link) {
  std::error_code missing;
  return fs::read_symlink(link, missing).filename();
}

// These stay with the kernel's driver, through which DPDK reaches them.
bool is_shared_with_kernel(std::string_view driver) { return driver == "mlx5_core" || driver == "mlx4_core"; }

// DPDK would bring it up, and leave it so.
void require_interface_up(const fs::path& device) {
  std::string down;
  std::error_code elsewhere;
  for (const auto& interface : fs::directory_iterator(device / "net", elsewhere)) {
    unsigned flags = 0;
    std::ifstream(interface.path() / "flags") >> std::hex >> flags;
    if ((flags & IFF_UP) != 0) return;
    down = interface.path().filename();
  }
  if (!down.empty()) throw Error("the interface {0} is down; run \"ip link set {0} up\"", down);
}

void require_access(const std::string& address, const std::string& node) {
  if (faccessat(AT_FDCWD, node.c_str(), R_OK | W_OK, AT_EACCESS) == 0) return;
  throw Error("cannot open {0}, the VFIO group of {1}: {2}; as root, run \"chown {3} {0}\"", node, address,
              error_text(), geteuid());
}

}  // namespace

void check_pci_device(const std::string& address) {
  const fs::path device = "/sys/bus/pci/devices/" + address;
  if (!fs::exists(device)) {
    throw Error("this host has no PCI device {}; name one that \"lspci -D\" lists", address);
  }
  const std::string driver = link_name(device / "driver");
  const std::string group = link_name(device / "iommu_group");
  require_locked_memory(has_free_hugepages() ? kLockedWithHugepages : kMemoryWithoutHugepages, address);
  if (is_shared_with_kernel(driver)) {
    require_interface_up(device);
    // The second is for the MTU, which mlx5 sets even to the value that it has.
    if (has_capability(CAP_NET_RAW) && has_capability(CAP_NET_ADMIN)) return;
    throw Error(
        "dpdk:{0} needs CAP_NET_RAW and CAP_NET_ADMIN; have root run \"sluice nic --driver dpdk:{0}\", or "
        "use "
        "--driver verbs",
        address);
  }
  // VFIO's no-IOMMU mode makes up a group. It and UIO need physical addresses, which Sluice does not use.
  if (group.empty() || fs::exists("/dev/vfio/noiommu-" + group)) {
    throw Error(
        "{} is behind no IOMMU, which Sluice needs (UIO and VFIO's no-IOMMU mode will not do); turn it on in "
        "the firmware, and boot with "
        "\"intel_iommu=on iommu=pt\"",
        address);
  }
  if (driver != "vfio-pci") {
    throw Error(
        "{0} is bound to {1}; if the kernel can do without it, run \"driverctl set-override {0} vfio-pci\"",
        address, driver.empty() ? "no driver" : driver);
  }
  require_access(address, "/dev/vfio/" + group);
}

std::string_view missing_firmware(const std::string& address) {
  std::string vendor;
  unsigned model = 0;
  std::ifstream("/sys/bus/pci/devices/" + address + "/vendor") >> vendor;
  std::ifstream("/sys/bus/pci/devices/" + address + "/device") >> std::hex >> model;
  const bool is_e810 = vendor == "0x8086" && model >= 0x1591 && model <= 0x159b;
  const auto has_package = [](const char* folder) {
    return fs::exists(fs::path(folder) / "intel/ice/ddp/ice.pkg");
  };
  return is_e810 && !has_package("/lib/firmware") && !has_package("/lib/firmware/updates") ? kIcePackageCure
                                                                                           : "";
}

}  // namespace sluice::dpdk
