#include "mpi_adapter/open_mpi/repairs/buffered_sends.hpp"

#include <mutex>
#include <span>
#include <unordered_map>

#include "base/text.hpp"
#include "mpi_adapter/open_mpi/repairs/layout.hpp"

namespace sluice::open_mpi {
namespace {

// The arguments of an MPI_Bsend_init. Its request never starts, but keeps the datatype and the communicator.
struct BufferedSend {
  const void* buffer;
  size_t count;
  Object* type;
  int rank;
  int tag;
  Object* communicator;
  Request::Operations replaced;
};

PmlSends original;
std::unordered_map<const Request*, BufferedSend> sends;
std::mutex sends_mutex;

BufferedSend send_of(const Request* request) {
  const std::lock_guard hold(sends_mutex);
  return sends[request];
}

int start(size_t count, Request** requests) {
  for (Request* request : std::span(requests, count)) {
    const BufferedSend send = send_of(request);
    const int result = original.send(send.buffer, send.count, send.type, send.rank, send.tag,
                                     SendMode::kBuffered, send.communicator);
    if (result != kSuccess) return result;
    request->error = kSuccess;
    request->cancelled = 0;
    request->state = Request::kActive;
  }
  return kSuccess;
}

// The request goes back to a pool as we found it.
int release(Request** request) {
  {
    const std::lock_guard hold(sends_mutex);
    (*request)->operations = sends.extract(*request).mapped().replaced;
  }
  return (*request)->operations.release(request);
}

int isend_init(const void* buffer, size_t count, Object* type, int rank, int tag, SendMode mode,
               Object* communicator, Request** result) {
  const int error = original.isend_init(buffer, count, type, rank, tag, mode, communicator, result);
  if (error != kSuccess || mode != SendMode::kBuffered) return error;
  Request& request = **result;
  if (request.completion != Request::kCompleted || request.state != Request::kInactive ||
      request.is_persistent != 1) {
    report(
        "refusing MPI_Bsend_init, which could give wrong data: Sluice does not know this Open MPI's "
        "requests; use a "
        "build without debugging, or MPI_Bsend");
    return kErrorNotSupported;
  }
  const std::lock_guard hold(sends_mutex);
  sends[&request] = {buffer, count, type, rank, tag, communicator, request.operations};
  request.operations = {.start = start, .release = release, .cancel = nullptr};
  return kSuccess;
}

}  // namespace

void repair_buffered_sends(const LoadedMpi& mpi) {
  void** table = nullptr;
  mpi.need(table, "mca_pml");
  const bool has_sessions = mpi.find("PMPI_Session_init") != nullptr;
  auto& pml =
      *reinterpret_cast<PmlSends*>(table + (has_sessions ? PmlSends::kPlaceIn5 : PmlSends::kPlaceIn4));
  interpose(pml.isend_init, isend_init, original.isend_init);
  original.send = pml.send;
}

}  // namespace sluice::open_mpi
