// As with ob1, a send cannot be cancelled: it is delivered, and its status says so.
#include "send.h"

#include "abort.h"
#include "request.h"

// Up to btl/tcp's eager limit, MPI_Bsend needs no room in the attached buffer, and programs count on that.
enum { kUnattachedLimit = 64 * 1024 };
// An attached buffer's room comes free a little after the receiver has the message, as it waits for the ack.
static const double kSecondsForRoom = 1;

// A copy of a buffered send, which outlives the request. MPI_Finalize waits for those in the attached buffer.
struct Buffered {
  struct SluiceOperation operation;
  void* attached;  // the bytes, if they are in the attached buffer
  char own[];
};

static int32_t attached_sends;

// A peer that has closed would never have received the message, and TCP takes that for a success.
static int send_error(enum SluiceStatus status, mca_pml_base_send_mode_t mode) {
  return status == kSluicePeerClosed && mode != MCA_PML_BASE_SEND_SYNCHRONOUS ? MPI_SUCCESS
                                                                              : error_of(status);
}

static void release_attached_room(void* room) {
  if (room == NULL) return;
  mca_pml_base_bsend_request_free(room);
  __atomic_sub_fetch(&attached_sends, 1, __ATOMIC_RELAXED);
}

static void release_buffered(struct Buffered* buffered) {
  release_attached_room(buffered->attached);
  free(buffered);
}

static void finish_buffered(const struct SluiceCompletion* completion) {
  if (send_error(completion->status, MCA_PML_BASE_SEND_BUFFERED) != MPI_SUCCESS)
    abort_job("a buffered send has failed, and no MPI call waits for it to return that");
  release_buffered((struct Buffered*)completion->operation);
}

// Each try that fails makes progress.
static void* take_attached_room(size_t size, double seconds) {
  const double end = PMPI_Wtime() + seconds;
  for (bool may_free = true; may_free;) {
    may_free = __atomic_load_n(&attached_sends, __ATOMIC_RELAXED) > 0 && PMPI_Wtime() < end;
    void* room = mca_pml_base_bsend_request_alloc_buf(size);
    if (room == NULL) continue;
    __atomic_add_fetch(&attached_sends, 1, __ATOMIC_RELAXED);
    return room;
  }
  return NULL;
}

static int send_buffered(const struct SluiceMessage* message, const struct Layout* layout) {
  const bool is_small = message->size <= kUnattachedLimit;
  void* attached =
      message->size == 0 ? NULL : take_attached_room(message->size, is_small ? 0 : kSecondsForRoom);
  if (attached == NULL && !is_small) return MPI_ERR_BUFFER;
  struct Buffered* buffered = malloc(sizeof *buffered + (attached == NULL ? message->size : 0));
  if (buffered == NULL) {
    release_attached_room(attached);
    return MPI_ERR_NO_MEM;
  }
  *buffered = (struct Buffered){{finish_buffered}, attached};
  void* bytes = attached == NULL ? buffered->own : attached;
  pack(layout, bytes);
  const enum SluiceStatus status = sluice_send(message, bytes, false, &buffered->operation);
  if (status != kSluiceOk) release_buffered(buffered);
  // A program that only ever calls MPI_Bsend must not pile up copies that are done with.
  sluice_progress();
  return send_error(status, MCA_PML_BASE_SEND_BUFFERED);
}

static void finish_send(const struct SluiceCompletion* completion) {
  struct Request* request = request_of(completion);
  complete(request, send_error(completion->status, request->mode));
}

static int start_send(struct Request* request) {
  const struct Layout* layout = &request->layout;
  const struct SluiceMessage message =
      message_to(comm_of(request), request->rank, request->tag, packed_size(layout));
  describe(&message, &request->super.req_status);
  const bool is_synchronous = request->mode == MCA_PML_BASE_SEND_SYNCHRONOUS;
  const bool is_buffered = request->mode == MCA_PML_BASE_SEND_BUFFERED;
  void* bytes = is_contiguous(layout) ? first_byte(layout) : NULL;
  if (!is_contiguous(layout) && !is_buffered) {
    bytes = stand_in(request);
    if (bytes == NULL) return MPI_ERR_NO_MEM;
    pack(layout, bytes);
  }
  const bool may_inject = !is_synchronous && (!is_buffered || is_contiguous(layout));
  enum SluiceStatus status = may_inject ? sluice_inject(&message, bytes) : kSluiceAgain;
  if (status == kSluiceAgain && !is_buffered) {
    status = sluice_send(&message, bytes, is_synchronous, &request->operation);
    if (status == kSluiceOk) return MPI_SUCCESS;
  }
  const int error =
      status == kSluiceAgain ? send_buffered(&message, layout) : send_error(status, request->mode);
  if (error == MPI_SUCCESS) complete(request, error);
  return error;
}

static struct Request* new_send(struct Layout layout, int rank, int tag, mca_pml_base_send_mode_t mode,
                                ompi_communicator_t* comm, bool persistent) {
  struct Request* request = new_request(comm, layout, rank, tag, persistent);
  if (OPAL_UNLIKELY(request == NULL)) return NULL;
  request->operation.finish = finish_send;
  request->mode = mode;
  request->start = start_send;
  return request;
}

int pml_isend_init(const void* buffer, size_t count, ompi_datatype_t* type, int rank, int tag,
                   mca_pml_base_send_mode_t mode, ompi_communicator_t* comm, ompi_request_t** result) {
  return hand_over(new_send((struct Layout){(char*)buffer, count, type}, rank, tag, mode, comm, true),
                   result);
}

int pml_isend(const void* buffer, size_t count, ompi_datatype_t* type, int rank, int tag,
              mca_pml_base_send_mode_t mode, ompi_communicator_t* comm, ompi_request_t** result) {
  return start_new(new_send((struct Layout){(char*)buffer, count, type}, rank, tag, mode, comm, false),
                   result);
}

int pml_send(const void* buffer, size_t count, ompi_datatype_t* type, int rank, int tag,
             mca_pml_base_send_mode_t mode, ompi_communicator_t* comm) {
  const struct Layout layout = {(char*)buffer, count, type};
  // Most sends need no request.
  if (OPAL_LIKELY(mode != MCA_PML_BASE_SEND_SYNCHRONOUS && is_contiguous(&layout))) {
    check_reachable(&layout);
    const struct SluiceMessage message = message_to(comm, rank, tag, packed_size(&layout));
    const enum SluiceStatus status = sluice_inject(&message, first_byte(&layout));
    if (OPAL_LIKELY(status != kSluiceAgain)) return send_error(status, mode);
  }
  return run_new(new_send(layout, rank, tag, mode, comm, false), MPI_STATUS_IGNORE);
}
