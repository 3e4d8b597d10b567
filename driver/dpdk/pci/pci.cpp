#include "driver/dpdk/pci/pci.hpp"

#include <fcntl.h>

#include <filesystem>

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
  if (is_shared_with_kernel(driver)) return;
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

}  // namespace sluice::dpdk
