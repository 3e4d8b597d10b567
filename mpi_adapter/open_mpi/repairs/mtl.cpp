#include "mpi_adapter/open_mpi/repairs/mtl.hpp"

#include <atomic>

#include "mpi_adapter/open_mpi/repairs/pml.hpp"

namespace sluice::ofi {
namespace {

// Version 4's tag bits while the source rank travels as completion data, which is its default with Sluice.
constexpr uint64_t kSynchronous = uint64_t{1} << 32;
constexpr uint64_t kAcknowledgement = uint64_t{1} << 33;

// A process has one MPI library.
std::atomic<const void*> library_code;
std::atomic<int> major_version;

}  // namespace

bool OpenMpi::is_caller(const LoadedMpi& mpi, const fi_info& info) {
  if (mpi.family() != LoadedMpi::Family::kOpenMpi || (info.caps & FI_TAGGED) == 0) return false;
  const void* code = mpi.find("PMPI_Init");
  const int version = open_mpi_version(code);
  if (version != 4) return false;
  library_code = code;
  major_version = version;
  return true;
}

// Open MPI closes the endpoint if it chooses another pml, whose table must stay as it is.
OpenMpi::~OpenMpi() { major_version = 0; }

void OpenMpi::note_peers_added() {
  if (major_version != 0) repair_pml(library_code, major_version);
}

bool OpenMpi::wants_truncation_as_success(uint64_t flags) {
  return major_version == 4 && (flags & FI_CLAIM) == 0;
}

void OpenMpi::note_claim(void* context, const MessageInfo& message) { claims_[context] = message; }

bool OpenMpi::acknowledge_claim(void* context, sluice::Endpoint& endpoint) {
  const auto claim = claims_.find(context);
  if (claim == claims_.end()) return true;
  const MessageInfo& message = claim->second;
  if (major_version == 4 && message.envelope.has_data && (message.envelope.tag & kSynchronous) != 0) {
    const Send answer{.peer = message.peer,
                      .envelope = {.tag = (message.envelope.tag & ~kSynchronous) | kAcknowledgement},
                      .mode = SendMode::kInject};
    if (endpoint.send(answer) == Status::kAgain) return false;
  }
  note_matched_size(message.size);
  claims_.erase(claim);
  return true;
}

}  // namespace sluice::ofi
