#include "mpi_adapter/open_mpi/repairs/btl.hpp"

#include <array>
#include <utility>

#include "mpi_adapter/open_mpi/repairs/buffered_sends.hpp"
#include "mpi_adapter/open_mpi/repairs/ob1/eager_sends.hpp"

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

// Null unless the caller is btl/ofi of a series that we know.
Component* find_btl(const LoadedMpi& mpi) {
  auto* btl = static_cast<Component*>(mpi.find("mca_btl_ofi_component"));
  if (btl == nullptr || btl->layout_version != std::array{2, 1, 0}) return nullptr;
  const auto series = std::pair(btl->version[0], btl->version[1]);
  return series == std::pair(4, 1) || series == std::pair(5, 0) ? btl : nullptr;
}

}  // namespace

// The sleep and this call are all that the component's close does.
void skip_sleep_at_close(const LoadedMpi& mpi) {
  Component* btl = find_btl(mpi);
  void* close = mpi.find("opal_common_ofi_close");
  if (btl != nullptr && close != nullptr) btl->close = reinterpret_cast<int (*)()>(close);
}

void start_btls(const LoadedMpi& mpi) {
  int (*start)(bool progress_threads, bool mpi_threads) = nullptr;
  const bool* has_threads = nullptr;
  mpi.need(start, "mca_bml_base_init");
  mpi.need(has_threads, "ompi_mpi_thread_multiple");
  start(false, *has_threads);
}

void repair_ob1(const LoadedMpi& mpi) {
  if (find_btl(mpi) == nullptr) return;
  repair_buffered_sends(mpi, raise_eager_limit(mpi));
}

}  // namespace sluice::open_mpi
