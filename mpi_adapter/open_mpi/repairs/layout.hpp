#pragma once

// The parts of Open MPI 5.0's structures that the repairs touch, as a 64-bit build without debugging lays
// them out. proof/check_repairs.c tries them on a library before pml/cm may run on it.

#include <rdma/fi_eq.h>

#include <array>
#include <cstddef>
#include <cstdint>

#include "mpi_adapter/loaded_mpi.hpp"

namespace sluice::open_mpi {

template <size_t kSize>
using Skipped = std::array<std::byte, kSize>;

inline constexpr int kSuccess = 0;
inline constexpr int kErrorNotSupported = -8;
inline constexpr int kErrorTruncate = 15;

enum class SendMode : int32_t { kSynchronous = 0, kBuffered = 2, kStandard = 4 };

// opal_class_t
struct Class {
  Skipped<56> before_size;
  size_t size;
};

// opal_object_t
struct Object {
  const void* type;
  int32_t references;
};

// opal_free_list_item_t
struct ListItem {
  Object object;
  ListItem* next;
  ListItem* previous;
  int32_t is_taken;
  Skipped<20> rest;
};

// opal_free_list_t
struct FreeList {
  Object object;
  uint64_t generation;
  ListItem* head;
};

// opal_datatype_t
struct Datatype {
  Skipped<24> before_size;
  size_t size;
};

// opal_convertor_t
struct Convertor {
  Skipped<24> before_size;
  size_t size;
};

// ompi_message_t
struct Message {
  ListItem item;
  int32_t fortran_handle;
  Object* communicator;
};

// ompi_request_t, as in 4.1 too
struct Request {
  static constexpr uintptr_t kCompleted = 1;
  static constexpr int32_t kInactive = 1;
  static constexpr int32_t kActive = 2;

  struct Operations {
    int (*start)(size_t count, Request** requests);
    int (*release)(Request** request);
    int (*cancel)(Request* request, int flag);
  };

  ListItem item;
  Skipped<16> before_error;
  int32_t error;
  int32_t cancelled;
  size_t count;
  uintptr_t completion;
  int32_t state;
  uint8_t is_persistent;
  Skipped<11> before_operations;
  Operations operations;
};

// ompi_mtl_ofi_request_t
struct MtlRequest {
  static constexpr int32_t kReceive = 1;
  using OnEvent = int (*)(fi_cq_tagged_entry* entry, MtlRequest* request);
  using OnCompletion = void (*)(MtlRequest* request);

  // A fi_context2, which is the provider's to use.
  struct Context {
    OnEvent replaced_on_event;
    OnCompletion replaced_on_completion;
    Skipped<48> rest;
  };

  static MtlRequest& of(void* context) {
    return *reinterpret_cast<MtlRequest*>(static_cast<std::byte*>(context) - offsetof(MtlRequest, context));
  }

  Request* owner;
  OnCompletion on_completion;
  int32_t type;
  Context context;
  Skipped<8> before_on_event;
  OnEvent on_event;
  Skipped<56> before_staging;
  void* staging;  // from malloc, for a datatype with gaps or a buffer on a GPU; otherwise null
  size_t room;
  Convertor* convertor;
  bool has_started;
  Skipped<39> before_matched_receive;
  MtlRequest* matched_receive;  // in the request of a matched probe: that of the MPI_Mrecv
  Skipped<8> rest;
};

// mca_mtl_base_module_t
struct Mtl {
  int32_t most_communicators;
  int32_t largest_tag;
  size_t request_size;  // what an MtlRequest has from `type` on
  Skipped<32> before_send;
  int (*send)(Mtl* mtl, Object* communicator, int rank, int tag, Convertor* convertor, SendMode mode);
  int (*isend)(Mtl* mtl, Object* communicator, int rank, int tag, Convertor* convertor, SendMode mode,
               bool blocking, MtlRequest* request);
  Skipped<16> before_imrecv;
  int (*imrecv)(Mtl* mtl, Convertor* convertor, Message** message, MtlRequest* request);
  int (*improbe)(Mtl* mtl, Object* communicator, int rank, int tag, int* matched, Message** message,
                 void* status);
};

// Version 5 brought sessions.
inline bool is_version_5(const LoadedMpi& mpi) { return mpi.find("PMPI_Session_init") != nullptr; }

// Three entries of a Pml.
struct PmlSends {
  using Start = int (*)(const void* buffer, size_t count, Datatype* type, int rank, int tag, SendMode mode,
                        Object* communicator, Request** request);
  Start isend_init;
  Start isend;
  int (*send)(const void* buffer, size_t count, Datatype* type, int rank, int tag, SendMode mode,
              Object* communicator);
};

// mca_pml_base_module_t
struct Pml {
  // Throws Error.
  static Pml& of(const LoadedMpi& mpi) {
    Pml* table = nullptr;
    mpi.need(table, "mca_pml");
    return *table;
  }

  PmlSends& sends(const LoadedMpi& mpi) { return is_version_5(mpi) ? version_5.sends : version_4.sends; }

  struct Version4 {
    Skipped<24> receives;
    PmlSends sends;
  };
  struct Version5 {
    int (*revoke_comm)(std::byte* communicator, bool only_collectives);
    Skipped<24> receives;
    PmlSends sends;
  };

  Skipped<8> before_del_procs;
  int (*del_procs)(void* processes, size_t count);
  Skipped<24> before_del_comm;
  int (*del_comm)(Object* communicator);
  union {
    Version4 version_4;
    Version5 version_5;
  };
};

// Puts `ours` in a table's place and keeps what was there. An earlier session may have left it there.
template <class Function>
void interpose(Function& entry, Function ours, Function& original) {
  if (entry == ours) return;
  if (original != entry) original = entry;  // other threads may be calling it
  entry = ours;
}

}  // namespace sluice::open_mpi
