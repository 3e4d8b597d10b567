#include "mpi_adapter/open_mpi/repairs/cm/revoke.hpp"

#include "mpi_adapter/open_mpi/repairs/layout.hpp"

namespace sluice::open_mpi {
namespace {

// The end of ompi_communicator_t.
struct alignas(8) Marks {
  bool takes_wildcards;
  bool is_revoked;
  bool are_collectives_revoked;
};

size_t marks_offset;

int mark_revoked(std::byte* communicator, bool only_collectives) {
  Marks& marks = *reinterpret_cast<Marks*>(communicator + marks_offset);
  marks.are_collectives_revoked = true;
  if (!only_collectives) marks.is_revoked = true;
  return kSuccess;
}

}  // namespace

void repair_revoke(const LoadedMpi& mpi) {
  if (mpi.find("ompi_comm_revoke_internal") == nullptr) return;  // built without fault tolerance
  const Class* communicators = nullptr;
  mpi.need(communicators, "ompi_communicator_t_class");
  marks_offset = communicators->size - sizeof(Marks);
  Pml::of(mpi).version_5.revoke_comm = mark_revoked;
}

}  // namespace sluice::open_mpi
