#include "mpi_adapter/open_mpi/repairs/buffered_sends.hpp"

#include <mutex>
#include <span>
#include <unordered_map>

#include "base/text.hpp"
#include "mpi_adapter/open_mpi/repairs/layout.hpp"
#include "mpi_adapter/open_mpi/repairs/ob1/eager_sends.hpp"

namespace sluice::open_mpi {
namespace {

// The arguments of a persistent send. Its request never starts, but keeps the datatype and the communicator.
struct BufferedSend {
  const void* buffer;
  size_t count;
  Datatype* type;
  int rank;
  int tag;
  SendMode mode;
  Object* communicator;
  Request::Operations replaced;
};

PmlSends original;
bool copies_standard_sends;
std::unordered_map<const Request*, BufferedSend> sends;
std::mutex sends_mutex;

BufferedSend send_of(const Request* request) {
  const std::lock_guard hold(sends_mutex);
  return sends[request];
}

int start(size_t count, Request** requests) {
  for (Request* request : std::span(requests, count)) {
    const BufferedSend send = send_of(request);
    const auto begin = send.mode == SendMode::kBuffered ? original.send : start_from_copy;
    const int result =
        begin(send.buffer, send.count, send.type, send.rank, send.tag, send.mode, send.communicator);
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

int isend_init(const void* buffer, size_t count, Datatype* type, int rank, int tag, SendMode mode,
               Object* communicator, Request** result) {
  const int error = original.isend_init(buffer, count, type, rank, tag, mode, communicator, result);
  const bool is_buffered =
      mode == SendMode::kBuffered || (copies_standard_sends && is_sent_from_copy(count, type, tag, mode));
  if (error != kSuccess || !is_buffered) return error;
  Request& request = **result;
  if (request.completion != Request::kCompleted || request.state != Request::kInactive ||
      request.is_persistent != 1) {
    report(
        "refusing MPI_Bsend_init, which could give wrong data: Sluice does not know this Open MPI's "
        "requests; use a build without debugging, or MPI_Bsend");
    return kErrorNotSupported;
  }
  const std::lock_guard hold(sends_mutex);
  sends[&request] = {buffer, count, type, rank, tag, mode, communicator, request.operations};
  request.operations = {.start = start, .release = release, .cancel = nullptr};
  return kSuccess;
}

}  // namespace

void repair_buffered_sends(const LoadedMpi& mpi, bool has_raised_eager_limit) {
  copies_standard_sends = has_raised_eager_limit;
  PmlSends& pml = Pml::of(mpi).sends(mpi);
  interpose(pml.isend_init, isend_init, original.isend_init);
  original.send = pml.send;
}

}  // namespace sluice::open_mpi
