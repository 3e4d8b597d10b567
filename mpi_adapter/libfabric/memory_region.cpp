#include "mpi_adapter/libfabric/memory_region.hpp"

#include <unistd.h>

#include <array>
#include <cstdlib>
#include <limits>
#include <mutex>
#include <system_error>

#include "base/bytes.hpp"
#include "base/format.hpp"
#include "mpi_adapter/libfabric/boundary.hpp"
#include "mpi_adapter/libfabric/domain.hpp"

namespace sluice::ofi {
namespace {

// Peers can reach the memory for as long as this lives.
class MemoryRegion : public fid_mr, public Closable {
 public:
  using Handle = fid_mr;

  MemoryRegion(Domain& domain, const Region& region, void* context)
      : fid_mr{.fid = {FI_CLASS_MR, context, &close_only<MemoryRegion>}}, domain_(domain) {
    const std::lock_guard hold(domain_.lock());
    do {
      if (getentropy(&key, sizeof key) != 0) {
        throw std::system_error(errno, std::generic_category(), "cannot draw a key for a memory region");
      }
    } while (key == FI_KEY_NOTAVAIL || !domain_.regions().add(key, region));
  }

  ~MemoryRegion() {
    const std::lock_guard hold(domain_.lock());
    domain_.regions().remove(key);
  }

 private:
  Domain& domain_;
  Use domain_use_{domain_};
};

// The values of fi_hmem_iface after FI_HMEM_SYSTEM, and a flag of libfabric 1.20.
constexpr std::array kDeviceInterfaces{"CUDA", "ROCm", "Level Zero", "Neuron", "SynapseAI"};
constexpr uint64_t kDmaBuffer = uint64_t{1} << 40;

int refuse_device_memory(fid* domain, std::string_view kind) {
  const int error = refuse(
      FI_ENOSYS,
      fmt::format("cannot register a GPU buffer ({}), as Sluice reaches only host memory; copy the data "
                  "to the host first",
                  kind));
  // Open MPI takes any error for a passing lack of memory, and would try again for ever.
  if (object_of<Domain>(domain).mpi().family() == LoadedMpi::Family::kOpenMpi) std::_Exit(EXIT_FAILURE);
  return error;
}

int check_flags(fid* domain, uint64_t flags) {
  if ((flags & FI_HMEM_DEVICE_ONLY) != 0) return refuse_device_memory(domain, "FI_HMEM_DEVICE_ONLY");
  if ((flags & kDmaBuffer) != 0) return refuse_device_memory(domain, "FI_MR_DMABUF");
  return flags == 0 ? 0 : -FI_EBADFLAGS;
}

int register_buffer(fid* domain, const void* buffer, size_t size, uint64_t access, uint64_t offset,
                    uint64_t /*requested_key*/, uint64_t flags, fid_mr** result, void* context) {
  if (const int error = check_flags(domain, flags)) return error;
  if (offset != 0) return refuse(FI_EINVAL, "a memory region's offset is reserved; pass 0");
  const auto address = reinterpret_cast<uintptr_t>(buffer);
  if ((buffer == nullptr && size != 0) || size > std::numeric_limits<uintptr_t>::max() - address) {
    return refuse(FI_EINVAL, "a memory region must be allocated memory; check its address and length");
  }
  return guarded([&] {
    const Region region{.memory = {static_cast<std::byte*>(const_cast<void*>(buffer)), size},
                        .first_address = address,
                        .readable = (access & FI_REMOTE_READ) != 0,
                        .writable = (access & FI_REMOTE_WRITE) != 0};
    *result = new MemoryRegion(object_of<Domain>(domain), region, context);
    return 0;
  });
}

int register_list(fid* domain, const iovec* list, size_t count, uint64_t access, uint64_t offset,
                  uint64_t requested_key, uint64_t flags, fid_mr** result, void* context) {
  if (const int error = check_flags(domain, flags)) return error;  // with some, `list` is another type
  if (count != 1)
    return refuse(FI_EINVAL, "a memory region is one buffer (mr_iov_limit is 1); register each");
  return register_buffer(domain, list->iov_base, list->iov_len, access, offset, requested_key, flags, result,
                         context);
}

int register_attributes(fid* domain, const fi_mr_attr* attributes, uint64_t flags, fid_mr** result) {
  // An old caller's struct ends before these fields.
  if (!object_of<Domain>(domain).has_old_caller()) {
    if (attributes->auth_key_size != 0) return -FI_ENOSYS;
    // As a number, since a caller that did not ask for FI_HMEM may leave anything there.
    const auto interface = load<uint32_t>(reinterpret_cast<const std::byte*>(&attributes->iface));
    if (interface >= 1 && interface <= kDeviceInterfaces.size()) {
      return refuse_device_memory(domain, kDeviceInterfaces.at(interface - 1));
    }
  }
  return register_list(domain, attributes->mr_iov, attributes->iov_count, attributes->access,
                       attributes->offset, attributes->requested_key, flags, result, attributes->context);
}

constinit fi_ops_mr operations{
    .size = sizeof(fi_ops_mr), .reg = register_buffer, .regv = register_list, .regattr = register_attributes};

}  // namespace

fi_ops_mr* memory_operations() { return &operations; }

}  // namespace sluice::ofi
