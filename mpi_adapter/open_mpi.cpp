#include "mpi_adapter/open_mpi.hpp"

#include <dlfcn.h>

#include <string_view>

namespace sluice::ofi {
namespace {

// Its tag bits while the source rank travels as completion data, which is its default with Sluice.
constexpr uint64_t kSynchronous = uint64_t{1} << 32;
constexpr uint64_t kAcknowledgement = uint64_t{1} << 33;

}  // namespace

bool OpenMpi4::is_caller(const void* code, const fi_info& info) {
  // Open MPI 5 asks for a later interface.
  if (info.fabric_attr == nullptr || info.fabric_attr->api_version != FI_VERSION(1, 5)) return false;
  Dl_info library{};
  return dladdr(code, &library) != 0 && std::string_view(library.dli_fname).ends_with("/mca_mtl_ofi.so");
}

void OpenMpi4::note_claim(void* context, const MessageInfo& message) {
  const Envelope& envelope = message.envelope;
  if (!envelope.has_data || (envelope.tag & kSynchronous) == 0) return;
  owed_[context] = {.peer = message.peer,
                    .envelope = {.tag = (envelope.tag & ~kSynchronous) | kAcknowledgement},
                    .mode = SendMode::kInject};
}

bool OpenMpi4::acknowledge_claim(void* context, sluice::Endpoint& endpoint) {
  const auto answer = owed_.find(context);
  if (answer == owed_.end()) return true;
  if (endpoint.send(answer->second) == Status::kAgain) return false;
  owed_.erase(answer);
  return true;
}

}  // namespace sluice::ofi
