#include "request.h"

#include "abort.h"

enum { kRequestsPerGrowth = 64 };

static opal_free_list_t spare;

static int free_request(ompi_request_t** handle) {
  struct Request* request = (struct Request*)*handle;
  *handle = MPI_REQUEST_NULL;
  release_request(request);
  return OMPI_SUCCESS;
}

int requests_open(void) {
  OBJ_CONSTRUCT(&spare, opal_free_list_t);
  return opal_free_list_init(&spare, sizeof(struct Request), opal_cache_line_size, OBJ_CLASS(ompi_request_t),
                             0, 0, 0, -1, kRequestsPerGrowth, NULL, 0, NULL, NULL, NULL);
}

void requests_close(void) { OBJ_DESTRUCT(&spare); }

struct Request* new_request(ompi_communicator_t* comm, struct Layout layout, int rank, int tag,
                            bool persistent) {
  check_reachable(&layout);
  struct Request* request = (struct Request*)opal_free_list_get(&spare);
  if (OPAL_UNLIKELY(request == NULL)) return NULL;
  OMPI_REQUEST_INIT(&request->super, persistent);
  request->super.req_type = OMPI_REQUEST_PML;
  request->super.req_status = ompi_status_empty;
  request->super.req_mpi_object.comm = comm;
  request->super.req_start = start_requests;
  request->super.req_free = free_request;
  request->super.req_cancel = NULL;
  request->layout = layout;
  request->rank = rank;
  request->tag = tag;
  request->packed = NULL;
  request->holders = 1;
  OBJ_RETAIN(comm);
  OMPI_DATATYPE_RETAIN(layout.type);
  return request;
}

static int32_t add_holders(struct Request* request, int32_t change) {
  if (opal_using_threads()) return __atomic_add_fetch(&request->holders, change, __ATOMIC_ACQ_REL);
  return request->holders += change;
}

void release_request(struct Request* request) {
  if (add_holders(request, -1) > 0) return;
  OMPI_REQUEST_FINI(&request->super);
  OMPI_DATATYPE_RELEASE(request->layout.type);
  OBJ_RELEASE(request->super.req_mpi_object.comm);
  opal_free_list_return(&spare, &request->super.super);
}

static void activate(struct Request* request) {
  add_holders(request, 1);
  request->super.req_status.MPI_ERROR = MPI_SUCCESS;
  request->super.req_status._cancelled = 0;
  request->super.req_complete = REQUEST_PENDING;
  request->super.req_state = OMPI_REQUEST_ACTIVE;
}

void* stand_in(struct Request* request) {
  request->packed = sluice_acquire_buffer(packed_size(&request->layout));
  return request->packed;
}

static void drop_stand_in(struct Request* request) {
  if (request->packed != NULL) sluice_release_buffer(request->packed, packed_size(&request->layout));
  request->packed = NULL;
}

void complete(struct Request* request, int error) {
  drop_stand_in(request);
  if (OPAL_UNLIKELY(error != MPI_SUCCESS)) {
    // Open MPI's callbacks take every completion for a success.
    const bool has_callback = request->super.req_complete_cb != NULL && error != MPI_ERR_TRUNCATE;
    if (has_callback || add_holders(request, 0) == 1) {
      abort_job("a message %s, and no MPI call waits for it to return that",
                error == MPI_ERR_TRUNCATE ? "was longer than its buffer" : "has failed");
    }
    request->super.req_status.MPI_ERROR = error;
  }
  ompi_request_complete(&request->super, true);
  release_request(request);
}

// MPI_Startall drops what this returns, so a start that fails completes its request with the error.
int start_requests(size_t count, ompi_request_t** requests) {
  for (size_t i = 0; i < count; i++) {
    if (requests[i] == NULL || requests[i]->req_type != OMPI_REQUEST_PML) continue;
    struct Request* request = (struct Request*)requests[i];
    activate(request);
    const int error = request->start(request);
    if (OPAL_UNLIKELY(error != MPI_SUCCESS)) complete(request, error);
  }
  return OMPI_SUCCESS;
}

int hand_over(struct Request* request, ompi_request_t** result) {
  if (OPAL_UNLIKELY(request == NULL)) return OMPI_ERR_OUT_OF_RESOURCE;
  *result = &request->super;
  return OMPI_SUCCESS;
}

int start_new(struct Request* request, ompi_request_t** result) {
  if (OPAL_UNLIKELY(request == NULL)) return OMPI_ERR_OUT_OF_RESOURCE;
  activate(request);
  const int error = request->start(request);
  if (OPAL_UNLIKELY(error != MPI_SUCCESS)) {
    drop_stand_in(request);
    add_holders(request, -1);
    release_request(request);
    return error;
  }
  return hand_over(request, result);
}

int run_new(struct Request* request, ompi_status_public_t* status) {
  ompi_request_t* started = NULL;
  int error = start_new(request, &started);
  if (OPAL_UNLIKELY(error != MPI_SUCCESS)) return error;
  ompi_request_wait_completion(started);
  error = started->req_status.MPI_ERROR;
  if (status != MPI_STATUS_IGNORE) {
    const int kept = status->MPI_ERROR;  // only the calls for several requests may set it
    *status = started->req_status;
    status->MPI_ERROR = kept;
  }
  release_request(request);
  return error;
}
