#include "mpi_adapter/open_mpi/repairs/btl.hpp"

#include <array>
#include <utility>

namespace sluice::open_mpi {
namespace {

// mca_base_component_t, which starts with the version of its own layout.
struct Component {
  std::array<int, 3> layout_version;
  std::array<char, 16> project;
  std::array<int, 3> project_version;
  std::array<char, 32> framework;
  std::array<int, 3> framework_version;
  std::array<char, 64> name;
  std::array<int, 3> version;
  int (*open)();
  int (*close)();
};

// In these series the sleep and one call are all that the component's close does.
bool is_known(const Component& btl) {
  const auto series = std::pair(btl.version[0], btl.version[1]);
  return btl.layout_version == std::array{2, 1, 0} &&
         (series == std::pair(4, 1) || series == std::pair(5, 0));
}

}  // namespace

void skip_sleep_at_close(const LoadedMpi& mpi) {
  auto* btl = static_cast<Component*>(mpi.find("mca_btl_ofi_component"));
  void* close = mpi.find("opal_common_ofi_close");
  if (btl != nullptr && close != nullptr && is_known(*btl)) btl->close = reinterpret_cast<int (*)()>(close);
}

}  // namespace sluice::open_mpi
