#include "receive.h"

#include "request.h"

static void finish_receive(const struct SluiceCompletion* completion) {
  struct Request* request = request_of(completion);
  if (OPAL_LIKELY(completion->status == kSluiceOk || completion->status == kSluiceTruncated)) {
    describe(&completion->message, &request->super.req_status);
    if (request->packed != NULL) {
      const size_t room = packed_size(&request->layout);
      unpack(&request->layout, request->packed,
             completion->message.size < room ? completion->message.size : room);
    }
  }
  complete(request, error_of(completion->status));
}

static int cancel_receive(ompi_request_t* handle, int unused __attribute__((unused))) {
  struct Request* request = (struct Request*)handle;
  if (REQUEST_COMPLETE(handle) || !sluice_cancel(&request->operation)) return OMPI_SUCCESS;
  handle->req_status = ompi_status_empty;
  handle->req_status._cancelled = 1;
  complete(request, MPI_SUCCESS);
  return OMPI_SUCCESS;
}

static bool find_target(struct Request* request, void** target) {
  if (OPAL_LIKELY(is_contiguous(&request->layout))) {
    *target = first_byte(&request->layout);
    return true;
  }
  *target = stand_in(request);
  return *target != NULL;
}

static int start_receive(struct Request* request) {
  void* target = NULL;
  if (!find_target(request, &target)) return MPI_ERR_NO_MEM;
  ompi_communicator_t* comm = comm_of(request);
  const struct SluiceSelector selector = selector_for(comm, request->rank, request->tag);
  const size_t size = packed_size(&request->layout);
  if (OPAL_LIKELY(request->rank != MPI_ANY_SOURCE))
    return error_of(sluice_receive(&selector, target, size, &request->operation));
  // The request may be gone once it has started, and its communicator with it.
  OBJ_RETAIN(comm);
  const enum SluiceStatus status = sluice_receive(&selector, target, size, &request->operation);
  if (OPAL_UNLIKELY(comm->c_pml_comm->has_lost_a_peer)) fail_wildcards(comm);
  OBJ_RELEASE(comm);
  return error_of(status);
}

static struct Request* new_receive(struct Layout layout, int rank, int tag, ompi_communicator_t* comm,
                                   bool persistent) {
  struct Request* request = new_request(comm, layout, rank, tag, persistent);
  if (OPAL_UNLIKELY(request == NULL)) return NULL;
  request->super.req_cancel = cancel_receive;
  request->operation.finish = finish_receive;
  request->start = start_receive;
  return request;
}

int pml_irecv_init(void* buffer, size_t count, ompi_datatype_t* type, int rank, int tag,
                   ompi_communicator_t* comm, ompi_request_t** result) {
  return hand_over(new_receive((struct Layout){buffer, count, type}, rank, tag, comm, true), result);
}

int pml_irecv(void* buffer, size_t count, ompi_datatype_t* type, int rank, int tag, ompi_communicator_t* comm,
              ompi_request_t** result) {
  return start_new(new_receive((struct Layout){buffer, count, type}, rank, tag, comm, false), result);
}

int pml_recv(void* buffer, size_t count, ompi_datatype_t* type, int rank, int tag, ompi_communicator_t* comm,
             ompi_status_public_t* status) {
  return run_new(new_receive((struct Layout){buffer, count, type}, rank, tag, comm, false), status);
}

// Makes progress if it finds nothing.
static int look(int rank, int tag, ompi_communicator_t* comm, struct SluiceOperation* claim, int* matched,
                struct SluiceMessage* found) {
  const struct SluiceSelector selector = selector_for(comm, rank, tag);
  const enum SluiceStatus status = sluice_probe(&selector, found, claim);
  *matched = status == kSluiceOk;
  if (status != kSluiceAgain) return error_of(status);
  if (rank == MPI_ANY_SOURCE && comm->c_pml_comm->has_lost_a_peer) return error_of(kSluicePeerLost);
  opal_progress();
  return MPI_SUCCESS;
}

int pml_iprobe(int rank, int tag, ompi_communicator_t* comm, int* matched, ompi_status_public_t* status) {
  struct SluiceMessage found;
  const int error = look(rank, tag, comm, NULL, matched, &found);
  if (*matched && status != MPI_STATUS_IGNORE) describe(&found, status);
  return error;
}

int pml_probe(int rank, int tag, ompi_communicator_t* comm, ompi_status_public_t* status) {
  int error = MPI_SUCCESS;
  for (int matched = 0; !matched && error == MPI_SUCCESS;)
    error = pml_iprobe(rank, tag, comm, &matched, status);
  return error;
}

static int start_claimed(struct Request* request) {
  void* target = NULL;
  if (!find_target(request, &target)) return MPI_ERR_NO_MEM;
  return error_of(sluice_receive_claimed(target, packed_size(&request->layout), &request->operation));
}

// The message is claimed by the request that will receive it, which has no buffer yet.
int pml_improbe(int rank, int tag, ompi_communicator_t* comm, int* matched, ompi_message_t** message,
                ompi_status_public_t* status) {
  *matched = 0;
  struct Request* request = new_receive((struct Layout){NULL, 0, MPI_BYTE}, rank, tag, comm, false);
  if (request == NULL) return OMPI_ERR_OUT_OF_RESOURCE;
  ompi_message_t* handle = ompi_message_alloc();
  struct SluiceMessage found;
  const int error =
      handle == NULL ? OMPI_ERR_OUT_OF_RESOURCE : look(rank, tag, comm, &request->operation, matched, &found);
  if (!*matched) {
    if (handle != NULL) ompi_message_return(handle);
    release_request(request);
    *message = MPI_MESSAGE_NULL;
    return error;
  }
  request->start = start_claimed;
  handle->comm = comm;
  handle->req_ptr = request;
  handle->peer = (int)found.data;
  handle->count = found.size;
  *message = handle;
  if (status != MPI_STATUS_IGNORE) describe(&found, status);
  return MPI_SUCCESS;
}

int pml_mprobe(int rank, int tag, ompi_communicator_t* comm, ompi_message_t** message,
               ompi_status_public_t* status) {
  int error = MPI_SUCCESS;
  for (int matched = 0; !matched && error == MPI_SUCCESS;)
    error = pml_improbe(rank, tag, comm, &matched, message, status);
  return error;
}

static struct Request* take_claim(ompi_message_t** message, struct Layout layout) {
  check_reachable(&layout);
  struct Request* request = (*message)->req_ptr;
  ompi_message_return(*message);
  *message = MPI_MESSAGE_NULL;
  OMPI_DATATYPE_RETAIN(layout.type);
  request->layout = layout;
  return request;
}

int pml_imrecv(void* buffer, size_t count, ompi_datatype_t* type, ompi_message_t** message,
               ompi_request_t** result) {
  return start_new(take_claim(message, (struct Layout){buffer, count, type}), result);
}

int pml_mrecv(void* buffer, size_t count, ompi_datatype_t* type, ompi_message_t** message,
              ompi_status_public_t* status) {
  return run_new(take_claim(message, (struct Layout){buffer, count, type}), status);
}
