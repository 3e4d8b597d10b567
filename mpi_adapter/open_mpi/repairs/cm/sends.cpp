#include "mpi_adapter/open_mpi/repairs/cm/sends.hpp"

#include <array>
#include <atomic>
#include <mutex>
#include <span>

#include "sluice/types.hpp"

namespace sluice::open_mpi {
namespace {

Mtl original_mtl;
Request::Operations original_request;
MtlRequest::OnCompletion original_on_completion;
int (*progress)();
const bool* has_threads;

[[gnu::noinline]] int send_and_wait(Mtl* mtl, Object* communicator, int rank, int tag, Convertor* convertor,
                                    SendMode mode) {
  Request owner{};
  MtlRequest request{.owner = &owner, .on_completion = [](MtlRequest* done) {
                       std::atomic_ref(done->owner->completion) = Request::kCompleted;
                     }};
  const int result = original_mtl.isend(mtl, communicator, rank, tag, convertor, mode, true, &request);
  if (result != kSuccess) return result;
  while (std::atomic_ref(owner.completion) != Request::kCompleted) progress();
  return owner.error;
}

int send(Mtl* mtl, Object* communicator, int rank, int tag, Convertor* convertor, SendMode mode) {
  const bool is_injected = mode != SendMode::kSynchronous && convertor->size <= kEagerLimit;
  return (is_injected ? original_mtl.send : send_and_wait)(mtl, communicator, rank, tag, convertor, mode);
}

// Held while pml/cm completes the send. A callback of the completion may start or free it.
std::recursive_mutex& completion_mutex_of(const Request* request) {
  constexpr size_t kPrime = 61;
  static std::array<std::recursive_mutex, kPrime> mutexes;
  return mutexes[reinterpret_cast<uintptr_t>(request) % kPrime];
}

void complete(MtlRequest* request) {
  const std::lock_guard hold(completion_mutex_of(request->owner));
  original_on_completion(request);
}

int release(Request** request) {
  const std::lock_guard hold(completion_mutex_of(*request));
  return original_request.release(request);
}

int start(size_t count, Request** requests) {
  for (const Request* request : std::span(requests, count)) {
    const std::lock_guard wait(completion_mutex_of(request));
  }
  return original_request.start(count, requests);
}

int isend(Mtl* mtl, Object* communicator, int rank, int tag, Convertor* convertor, SendMode mode,
          bool blocking, MtlRequest* request) {
  if (*has_threads) {
    interpose(request->on_completion, complete, original_on_completion);
    interpose(request->owner->operations.start, start, original_request.start);
    interpose(request->owner->operations.release, release, original_request.release);
    // Nobody waits for it yet, and both places that would complete it first look whether it is complete.
    if (mode == SendMode::kBuffered) std::atomic_ref(request->owner->completion) = Request::kCompleted;
  }
  return original_mtl.isend(mtl, communicator, rank, tag, convertor, mode, blocking, request);
}

}  // namespace

void repair_sends(const LoadedMpi& mpi, Mtl& mtl) {
  mpi.need(progress, "opal_progress");
  mpi.need(has_threads, "opal_uses_threads");
  interpose(mtl.isend, isend, original_mtl.isend);
  interpose(mtl.send, send, original_mtl.send);
}

}  // namespace sluice::open_mpi
