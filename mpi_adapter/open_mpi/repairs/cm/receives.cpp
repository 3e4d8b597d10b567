#include "mpi_adapter/open_mpi/repairs/cm/receives.hpp"

#include <sys/uio.h>

#include <algorithm>
#include <cstdlib>
#include <utility>

namespace sluice::open_mpi {
namespace {

int32_t (*unpack)(Convertor* convertor, iovec* list, uint32_t* count, size_t* size);

int on_longer_message(fi_cq_tagged_entry* entry, MtlRequest* request) {
  const int result = request->context.replaced_on_event(entry, request);
  return result == kErrorTruncate ? kSuccess : result;
}

void complete_as_truncated(MtlRequest* request) {
  request->owner->error = kErrorTruncate;
  request->on_completion = request->context.replaced_on_completion;
  request->on_completion(request);
}

int on_matched_message(fi_cq_tagged_entry* entry, MtlRequest* request) {
  if (request->staging != nullptr) {
    iovec bytes{request->staging, std::min(entry->len, request->room)};
    uint32_t count = 1;
    size_t size = bytes.iov_len;
    unpack(request->convertor, &bytes, &count, &size);
    free_staging(*request);
  }
  if (entry->len > request->room) {
    MtlRequest& receive = *request->matched_receive;
    receive.context.replaced_on_completion = std::exchange(receive.on_completion, complete_as_truncated);
  }
  return request->context.replaced_on_event(entry, request);
}

}  // namespace

void load_unpacker(const LoadedMpi& mpi) { mpi.need(unpack, "opal_convertor_unpack"); }

bool receives_into(const MtlRequest& request, MutableBytes buffer) {
  return request.type == MtlRequest::kReceive && request.room == buffer.size() &&
         request.convertor->size == buffer.size() &&
         (request.staging == nullptr || request.staging == buffer.data());
}

void free_staging(MtlRequest& request) {
  if (request.type == MtlRequest::kReceive) std::free(std::exchange(request.staging, nullptr));
}

void accept_longer_message(MtlRequest& request) {
  request.context.replaced_on_event = std::exchange(request.on_event, on_longer_message);
}

void repair_matched_receive(MtlRequest& request) {
  interpose(request.on_event, on_matched_message, request.context.replaced_on_event);
  request.matched_receive->type = MtlRequest::kReceive;
  request.matched_receive->has_started = true;
}

}  // namespace sluice::open_mpi
