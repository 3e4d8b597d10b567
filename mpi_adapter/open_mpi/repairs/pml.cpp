#include "mpi_adapter/open_mpi/repairs/pml.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <climits>
#include <memory>
#include <mutex>
#include <new>
#include <utility>

#include "base/error.hpp"
#include "base/text.hpp"

namespace sluice::ofi {
namespace {

// Open MPI's handles are pointers, and its error codes these.
using Handle = void*;
constexpr int kOutOfResource = -2;
constexpr int kNotSupported = -8;
constexpr int kCombinerNamed = 0;

// Both entries have this shape: `result` is a request for one and a status for the other.
using Receive = int (*)(void* buffer, size_t count, Handle type, Handle* message, void* result);

using SendInit = int (*)(const void* buffer, size_t count, Handle type, int rank, int tag, int mode,
                         Handle group, Handle* request);

struct Library {
  SendInit isend_init;
  Receive imrecv;
  Receive mrecv;
  Handle packed;
  int (*envelope)(Handle type, int* integers, int* addresses, int* types, int* combiner);
  int (*size)(Handle type, long long* size);
  int (*extent)(Handle type, ptrdiff_t* lower_bound, ptrdiff_t* extent);
  int (*true_extent)(Handle type, ptrdiff_t* lower_bound, ptrdiff_t* extent);
  int (*place)(int count, int length, const ptrdiff_t* offsets, Handle type, Handle* result);
  int (*commit)(Handle* type);
  int (*release)(Handle* type);
  int (*is_complete)(Handle request, int* flag, void* status);
  int (*convert)(const void* from, int from_count, Handle from_type, void* to, int to_count, Handle to_type);
};

Library mpi;
thread_local size_t matched_size;

struct Layout {
  size_t size;
  ptrdiff_t extent;
  bool plain;
};

// A derived type may reorder bytes without leaving a gap, so only a predefined one counts as plain.
Layout layout_of(Handle type) {
  int unused = 0;
  int combiner = 0;
  long long size = 0;
  ptrdiff_t lower_bound = 0;
  ptrdiff_t extent = 0;
  mpi.envelope(type, &unused, &unused, &unused, &combiner);
  mpi.size(type, &size);
  mpi.extent(type, &lower_bound, &extent);
  return {static_cast<size_t>(size), extent, size == 0 || (combiner == kCombinerNamed && size == extent)};
}

// In batches, as Open MPI's converter counts bytes in an int.
void unpack(const char* bytes, size_t size, char* buffer, Handle type, const Layout& layout) {
  const size_t batch = INT_MAX / layout.size * layout.size;
  for (size_t done = 0; done < size; done += batch) {
    const size_t part = std::min(batch, size - done);
    mpi.convert(bytes + done, static_cast<int>(part), mpi.packed,
                buffer + static_cast<ptrdiff_t>(done / layout.size) * layout.extent,
                static_cast<int>((part + layout.size - 1) / layout.size), type);
  }
}

// The message has matched, so its bytes come whatever the sender does next, and MPI_Imrecv may wait for them.
int imrecv_and_wait(void* buffer, size_t count, Handle type, Handle* message, void* request) {
  int error = mpi.imrecv(buffer, count, type, message, request);
  for (int done = 0; error == 0 && done == 0;) {
    error = mpi.is_complete(*static_cast<Handle*>(request), &done, nullptr);
  }
  return error;
}

template <bool Blocking>
int receive(void* buffer, size_t count, Handle type, Handle* message, void* result) {
  const Layout layout = layout_of(type);
  if (layout.plain || count == 0)
    return (Blocking ? mpi.mrecv : mpi.imrecv)(buffer, count, type, message, result);
  if (layout.size > INT_MAX) {
    report(
        "MPI_Mrecv cannot fill a derived datatype of 2 GiB or more; use MPI_Recv, or a count of smaller "
        "ones");
    return kNotSupported;
  }
  const size_t room = count * layout.size;
  const std::unique_ptr<char[]> bytes(new (std::nothrow) char[room]);
  if (!bytes) return kOutOfResource;
  matched_size = 0;
  const int error = (Blocking ? mpi.mrecv : imrecv_and_wait)(bytes.get(), room, mpi.packed, message, result);
  unpack(bytes.get(), std::min(matched_size, room), static_cast<char*>(buffer), type, layout);
  return error;
}

// Describes the same bytes with a datatype that starts at the buffer's address.
int send_init(const void* buffer, size_t count, Handle type, int rank, int tag, int mode, Handle group,
              Handle* request) {
  ptrdiff_t start = 0;
  ptrdiff_t extent = 0;
  mpi.true_extent(type, &start, &extent);
  if (start == 0 || extent <= 0) return mpi.isend_init(buffer, count, type, rank, tag, mode, group, request);
  const ptrdiff_t back = -start;
  Handle moved = nullptr;
  if (mpi.place(1, 1, &back, type, &moved) != 0 || mpi.commit(&moved) != 0) return kOutOfResource;
  const int error =
      mpi.isend_init(static_cast<const char*>(buffer) + start, count, moved, rank, tag, mode, group, request);
  mpi.release(&moved);  // the request keeps it
  return error;
}

// Looks a name up as the library that holds `code` would.
void* open_mpi_symbol(const void* code, const char* name) {
  Dl_info file{};
  void* library = dladdr(code, &file) != 0 ? dlopen(file.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : nullptr;
  if (library == nullptr) return nullptr;
  void* own = dlsym(library, name);
  dlclose(library);
  if (own == nullptr) return nullptr;
  // The program may hold the copy of a variable that everyone uses.
  void* global = dlsym(RTLD_DEFAULT, name);
  return global != nullptr ? global : own;
}

}  // namespace

int open_mpi_version(const void* code) {
  constexpr std::string_view kStart = "Open MPI v";
  // The function is in every MPI, but `text` is large enough only for this one.
  if (open_mpi_symbol(code, "mca_pml") == nullptr) return 0;
  const auto describe =
      reinterpret_cast<int (*)(char*, int*)>(open_mpi_symbol(code, "PMPI_Get_library_version"));
  std::array<char, 256> text{};
  int length = 0;
  if (describe == nullptr || describe(text.data(), &length) != 0) return 0;
  int version = 0;
  if (std::string_view(text.data()).starts_with(kStart))
    std::from_chars(&text[kStart.size()], text.end(), version);
  return version;
}

void repair_pml(const void* code, int major_version) {
  static std::once_flag once;
  std::call_once(once, [&] {
    const auto find = [&]<class Pointer>(Pointer& pointer, const char* name) {
      pointer = reinterpret_cast<Pointer>(open_mpi_symbol(code, name));
      if (pointer == nullptr) {
        throw Error("this Open MPI lacks {}, which Sluice needs to keep its data right; use a standard build",
                    name);
      }
    };
    Receive* table = nullptr;
    find(table, "mca_pml");
    find(mpi.packed, "ompi_mpi_packed");
    find(mpi.envelope, "PMPI_Type_get_envelope");
    find(mpi.size, "PMPI_Type_size_x");
    find(mpi.extent, "PMPI_Type_get_extent");
    find(mpi.true_extent, "PMPI_Type_get_true_extent");
    find(mpi.place, "PMPI_Type_create_hindexed_block");
    find(mpi.commit, "PMPI_Type_commit");
    find(mpi.release, "PMPI_Type_free");
    find(mpi.is_complete, "PMPI_Request_get_status");
    find(mpi.convert, "ompi_datatype_sndrcv");
    // Places in mca_pml_base_module_t, to which version 5 added an entry before these.
    Receive* entries = table + (major_version == 4 ? 17 : 18);
    mpi.imrecv = std::exchange(entries[0], receive<false>);
    mpi.mrecv = std::exchange(entries[1], receive<true>);
    if (major_version == 4)
      mpi.isend_init = std::exchange(*reinterpret_cast<SendInit*>(table + 9), send_init);
  });
}

void note_matched_size(size_t size) { matched_size = size; }

}  // namespace sluice::ofi
