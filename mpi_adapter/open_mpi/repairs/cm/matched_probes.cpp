#include "mpi_adapter/open_mpi/repairs/cm/matched_probes.hpp"

#include <atomic>

namespace sluice::open_mpi {
namespace {

Mtl original;
FreeList* free_messages;

// Open MPI has this only inline. Other threads pop meanwhile, and some builds take an item by its flag first.
void push(FreeList& list, ListItem& item) {
  const std::atomic_ref head(list.head);
  const std::atomic_ref is_taken(item.is_taken);
  is_taken = 1;
  ListItem* next = head;
  do {
    item.next = next;
  } while (!head.compare_exchange_weak(next, &item));
  is_taken = 0;
}

int improbe(Mtl* mtl, Object* communicator, int rank, int tag, int* matched, Message** message,
            void* status) {
  const int result = original.improbe(mtl, communicator, rank, tag, matched, message, status);
  if (result == kSuccess && *matched != 0) ++std::atomic_ref(communicator->references);
  return result;
}

int imrecv(Mtl* mtl, Convertor* convertor, Message** message, MtlRequest* request) {
  Message& taken = **message;
  const int result = original.imrecv(mtl, convertor, message, request);
  if (result != kSuccess) return result;
  --std::atomic_ref(taken.communicator->references);  // never the last: the request holds one
  push(*free_messages, taken.item);
  return result;
}

}  // namespace

void repair_matched_probes(const LoadedMpi& mpi, Mtl& mtl) {
  mpi.need(free_messages, "ompi_message_free_list");
  interpose(mtl.improbe, improbe, original.improbe);
  interpose(mtl.imrecv, imrecv, original.imrecv);
}

}  // namespace sluice::open_mpi
