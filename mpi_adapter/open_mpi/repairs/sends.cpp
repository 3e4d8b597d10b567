#include "mpi_adapter/open_mpi/repairs/sends.hpp"

#include <atomic>
#include <mutex>
#include <span>
#include <unordered_map>

#include "sluice/types.hpp"

namespace sluice::open_mpi {
namespace {

Mtl original_mtl;
Pml original_pml;
Request original_request;
int (*progress)();

[[gnu::noinline]] int send_and_wait(Mtl* mtl, Object* communicator, int rank, int tag, Convertor* convertor,
                                    SendMode mode) {
  Request owner{};
  MtlRequest request{.owner = &owner, .on_completion = [](MtlRequest* done) {
                       std::atomic_ref(done->owner->completion) = Request::kCompleted;
                     }};
  const int result = mtl->isend(mtl, communicator, rank, tag, convertor, mode, true, &request);
  if (result != kSuccess) return result;
  while (std::atomic_ref(owner.completion) != Request::kCompleted) progress();
  return owner.error;
}

int send(Mtl* mtl, Object* communicator, int rank, int tag, Convertor* convertor, SendMode mode) {
  const bool is_injected = mode != SendMode::kSynchronous && convertor->size <= kEagerLimit;
  return (is_injected ? original_mtl.send : send_and_wait)(mtl, communicator, rank, tag, convertor, mode);
}

// The arguments of an MPI_Bsend_init. Its request keeps the datatype and the communicator alive.
struct BufferedSend {
  const void* buffer;
  size_t count;
  Object* type;
  int rank;
  int tag;
  Object* communicator;
};

// Open MPI reuses requests, so this grows no further than its pool of them.
std::unordered_map<const Request*, BufferedSend> buffered_sends;
std::mutex buffered_sends_mutex;

BufferedSend buffered_send_of(const Request* request) {
  const std::lock_guard hold(buffered_sends_mutex);
  return buffered_sends[request];
}

// Each start is an MPI_Bsend, which is complete on return.
int start_buffered(size_t count, Request** requests) {
  for (Request* request : std::span(requests, count)) {
    const auto [buffer, elements, type, rank, tag, communicator] = buffered_send_of(request);
    const int result =
        original_pml.send(buffer, elements, type, rank, tag, SendMode::kBuffered, communicator);
    if (result != kSuccess) return result;
    request->error = kSuccess;
    request->cancelled = 0;
    request->state = Request::kActive;
    request->completion = Request::kCompleted;
  }
  return kSuccess;
}

int isend_init(const void* buffer, size_t count, Object* type, int rank, int tag, SendMode mode,
               Object* communicator, Request** result) {
  const int error = original_pml.isend_init(buffer, count, type, rank, tag, mode, communicator, result);
  if (error != kSuccess) return error;
  Request& request = **result;
  const std::lock_guard hold(buffered_sends_mutex);
  if (mode == SendMode::kBuffered) {
    buffered_sends[&request] = {buffer, count, type, rank, tag, communicator};
    interpose(request.start, start_buffered, original_request.start);
    request.cancel = nullptr;  // mtl/ofi cancels no send, and has never seen this one
  } else if (request.start == start_buffered) {
    request.start = original_request.start;
  }
  return kSuccess;
}

}  // namespace

void repair_sends(const LoadedMpi& mpi, Mtl& mtl, Pml& pml) {
  mpi.need(progress, "opal_progress");
  interpose(mtl.send, send, original_mtl.send);
  interpose(pml.isend_init, isend_init, original_pml.isend_init);
  original_pml.send = pml.send;
}

}  // namespace sluice::open_mpi
