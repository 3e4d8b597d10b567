#include "mpi_adapter/open_mpi/repairs/ob1/eager_sends.hpp"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <tuple>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/range.hpp"
#include "base/text.hpp"
#include "mpi_adapter/open_mpi/repairs/ob1/losses.hpp"
#include "stack/message/rendezvous/send_buffer.hpp"
#include "stack/settings/settings.hpp"

namespace sluice::open_mpi {
namespace {

constexpr size_t kLargestFragment = 4000;  // what surely fits beside ob1's header
constexpr size_t kLargestCopy = kBufferedLimit;
constexpr size_t kMostCopiedBytes = message::SendBuffer::kCap;
constexpr std::chrono::milliseconds kLinger{2};
constexpr size_t kLargestSwap = 16;

struct Copy {
  std::unique_ptr<std::byte[]> bytes;
  size_t size = 0;
  Object* communicator = nullptr;
  bool is_inter = false;
  Request* request = nullptr;
};

PmlSends original;
decltype(Pml::del_procs) original_del_procs;
decltype(Pml::del_comm) original_del_comm;
int (*progress)();
int (*test_inter)(Object* communicator, int* answer);
int (*has_world)(int* answer);
const bool* skips_fence;
Datatype* packed;
Request* completed_request;
int (*convert)(const void* from, int32_t from_count, const Datatype* from_type, void* to, int32_t to_count,
               const Datatype* to_type);

std::optional<Range> code_of_mpi_send;  // in version 4 alone

std::recursive_mutex copies_mutex;  // to free a request can end its communicator
std::list<Copy> copies;
std::atomic<size_t> copied_bytes;
std::atomic<bool> told_of_cap;

bool is_complete(Request* request) { return std::atomic_ref(request->completion) == Request::kCompleted; }

void free_copy(Copy& copy) {
  copy.request->operations.release(&copy.request);
  copied_bytes -= copy.size;
}

// Looks at a few of the copies in turn, so that one which is never received holds up no other.
void free_sent_copies(size_t most_looks = 4) {
  std::list<Copy> sent;
  const std::lock_guard hold(copies_mutex);
  for (size_t looks = std::min(most_looks, copies.size()); looks > 0; --looks) {
    auto& to = is_complete(copies.front().request) ? sent : copies;
    to.splice(to.end(), copies, copies.begin());
  }
  std::ranges::for_each(sent, free_copy);
}

bool has_room(size_t size, int rank) {
  if (copied_bytes + size > kMostCopiedBytes && !told_of_cap) free_sent_copies(SIZE_MAX);
  if (copied_bytes + size <= kMostCopiedBytes) return true;
  if (!told_of_cap.exchange(true)) report(message::SendBuffer::full_text(fmt::format("rank {}", rank)));
  return false;
}

// Empty if there is no room, and the send must wait for its receive.
std::optional<int> send_copy(const void* buffer, size_t count, Datatype* type, int rank, int tag,
                             Object* communicator, bool may_linger) {
  free_sent_copies();
  const size_t size = count * type->size;
  if (!has_room(size, rank)) return std::nullopt;
  int inter = 0;
  test_inter(communicator, &inter);
  Copy copy{std::unique_ptr<std::byte[]>(new std::byte[size]), size, communicator, inter != 0};
  int result = convert(buffer, static_cast<int32_t>(count), type, copy.bytes.get(),
                       static_cast<int32_t>(size), packed);
  if (result != kSuccess) return result;
  result = original.isend(copy.bytes.get(), size, packed, rank, tag, SendMode::kStandard, communicator,
                          &copy.request);
  if (result != kSuccess) return result;
  // The copy may move only inside this rank's MPI calls, so give a receive that waits already time to take
  // it.
  if (may_linger && copied_bytes == 0) {
    const auto deadline = steady_now() + kLinger;
    while (!is_complete(copy.request) && steady_now() < deadline) progress();
  }
  copied_bytes += size;
  const std::lock_guard hold(copies_mutex);
  copies.push_back(std::move(copy));
  return kSuccess;
}

// osc/pt2pt answers a compare-and-swap with a blocking send from inside its own progress. On TCP that returns
// at once. On btl/ofi it would wait for more progress, in which osc/pt2pt meets itself and hangs.
bool may_answer_swap(const void* caller, size_t count, const Datatype* type, int tag, SendMode mode) {
  const auto address = reinterpret_cast<uintptr_t>(caller);
  return code_of_mpi_send && (address < code_of_mpi_send->begin || address >= code_of_mpi_send->end) &&
         mode == SendMode::kStandard && tag >= 0 && count == 1 && type->size <= kLargestSwap;
}

std::optional<Range> code_of(const void* function) {
  Dl_info file{};
  void* symbol = nullptr;
  if (dladdr1(function, &file, &symbol, RTLD_DL_SYMENT) == 0 || symbol == nullptr) return std::nullopt;
  const auto begin = reinterpret_cast<uintptr_t>(function);
  return Range{begin, begin + static_cast<const ElfW(Sym)*>(symbol)->st_size};
}

int send(const void* buffer, size_t count, Datatype* type, int rank, int tag, SendMode mode,
         Object* communicator) {
  const bool must_not_wait = may_answer_swap(__builtin_return_address(0), count, type, tag, mode);
  if (must_not_wait || is_sent_from_copy(count, type, tag, mode)) {
    if (const auto result = send_copy(buffer, count, type, rank, tag, communicator, !must_not_wait))
      return *result;
  }
  return original.send(buffer, count, type, rank, tag, mode, communicator);
}

int isend(const void* buffer, size_t count, Datatype* type, int rank, int tag, SendMode mode,
          Object* communicator, Request** request) {
  if (is_sent_from_copy(count, type, tag, mode)) {
    if (const auto result = send_copy(buffer, count, type, rank, tag, communicator, false)) {
      *request = completed_request;  // as ob1 gives for a small message
      return *result;
    }
  }
  return original.isend(buffer, count, type, rank, tag, mode, communicator, request);
}

void await_delivery(const std::list<Copy>& awaited, const char* occasion) {
  const auto is_delivered = [](const Copy& copy) { return is_complete(copy.request); };
  if (std::ranges::all_of(awaited, is_delivered)) return;
  const auto deadline = steady_now() + settings_from_environment().peer_timeout;
  for (const Copy& copy : awaited) {
    while (!is_delivered(copy) && steady_now() < deadline) progress();
  }
  if (std::ranges::all_of(awaited, is_delivered)) return;
  report(fmt::format("{} with sent messages that nobody has received; receive them, or raise --peer-timeout",
                     occasion));
}

template <class Predicate>
std::list<Copy> take_copies(Predicate is_wanted) {
  std::list<Copy> taken;
  const std::lock_guard hold(copies_mutex);
  for (auto next = copies.begin(); next != copies.end();) {
    if (const auto copy = next++; is_wanted(*copy)) taken.splice(taken.end(), copies, copy);
  }
  return taken;
}

// Open MPI calls this as it finalizes. Past the fence of MPI_Finalize, a copy that is left has no receive.
// But sessions have no fence, and another job is not in it.
int deliver_and_del_procs(void* processes, size_t count) {
  int is_world = 0;
  has_world(&is_world);
  const bool was_fenced = is_world != 0 && !*skips_fence;
  std::list<Copy> awaited = take_copies([&](const Copy& copy) { return copy.is_inter || !was_fenced; });
  await_delivery(awaited, "this rank ends");
  copies.splice(copies.end(), awaited);
  return original_del_procs(processes, count);
}

// A request keeps its communicator alive, but MPI_Comm_free ends some intercommunicators regardless.
int deliver_and_del_comm(Object* communicator) {
  std::list<Copy> awaited =
      take_copies([&](const Copy& copy) { return copy.is_inter && copy.communicator == communicator; });
  await_delivery(awaited, "an intercommunicator is freed");
  for (Copy& copy : awaited) {
    if (is_complete(copy.request)) {
      free_copy(copy);
    } else {
      std::ignore = copy.bytes.release();  // ob1 may yet read them
    }
  }
  return original_del_comm(communicator);
}

}  // namespace

// Negative tags are those of collectives, which count on no buffering.
bool is_sent_from_copy(size_t count, const Datatype* type, int tag, SendMode mode) {
  if (mode != SendMode::kStandard || tag < 0 || count > kLargestCopy) return false;
  const size_t size = count * type->size;
  return size > kLargestFragment && size <= kLargestCopy;
}

int start_from_copy(const void* buffer, size_t count, Datatype* type, int rank, int tag, SendMode mode,
                    Object* communicator) {
  const auto result = send_copy(buffer, count, type, rank, tag, communicator, false);
  return result ? *result : original.send(buffer, count, type, rank, tag, mode, communicator);
}

bool raise_eager_limit(const LoadedMpi& mpi) {
  // A send must then be able to fail after its call has returned.
  if (reports_failures(mpi)) return false;
  mpi.need(progress, "opal_progress");
  mpi.need(test_inter, "PMPI_Comm_test_inter");
  mpi.need(has_world, "PMPI_Initialized");
  mpi.need(skips_fence, "ompi_async_mpi_finalize");
  mpi.need(convert, "ompi_datatype_sndrcv");
  mpi.need(completed_request, "ompi_request_empty");
  mpi.need(packed, "ompi_mpi_packed");
  // A program that names MPI_PACKED may hold the one that everyone uses.
  if (void* shared = dlsym(RTLD_DEFAULT, "ompi_mpi_packed")) packed = static_cast<Datatype*>(shared);
  if (packed->size != 1) return false;  // a debugging build, with other layouts

  if (!is_version_5(mpi)) code_of_mpi_send = code_of(mpi.find("PMPI_Send"));

  // The requests of an earlier session went with it.
  copies.clear();
  copied_bytes = 0;
  Pml& pml = Pml::of(mpi);
  interpose(pml.del_procs, deliver_and_del_procs, original_del_procs);
  interpose(pml.del_comm, deliver_and_del_comm, original_del_comm);
  interpose(pml.sends(mpi).send, send, original.send);
  interpose(pml.sends(mpi).isend, isend, original.isend);
  return true;
}

}  // namespace sluice::open_mpi
