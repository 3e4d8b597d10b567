// The life of a send's or a receive's request.
//
// It has two holders: its owner until MPI_Request_free, and the endpoint while it is started. Either may let
// go first, from any thread, and osc/pt2pt does so inside the completion's callback. The last one returns it,
// with its communicator and datatype.
#pragma once

#include "communicators.h"
#include "layout.h"

struct Request {
  ompi_request_t super;
  struct SluiceOperation operation;
  struct Layout layout;
  int rank;
  int tag;
  mca_pml_base_send_mode_t mode;
  int (*start)(struct Request* request);
  void* packed;  // stands in for the buffer while it is started, or else null
  int32_t holders;
};

int requests_open(void);
void requests_close(void);

// It is inactive, and has its owner as its one holder. Null if there is no memory.
struct Request* new_request(ompi_communicator_t* comm, struct Layout layout, int rank, int tag,
                            bool persistent);
void release_request(struct Request* request);

// Memory for the packed bytes, until the request completes. Null if there is none.
void* stand_in(struct Request* request);
// A start that returns no error leads to one call of this.
void complete(struct Request* request, int error);

// These three take what new_request() gave, null too.
int hand_over(struct Request* request, ompi_request_t** result);
// Starts a new request that is not persistent, and hands it to the caller.
int start_new(struct Request* request, ompi_request_t** result);
// For a blocking call: starts it, waits for it and frees it. `status` may be MPI_STATUS_IGNORE.
int run_new(struct Request* request, ompi_status_public_t* status);

int start_requests(size_t count, ompi_request_t** requests);

// The endpoint has printed the cause of a failure already.
static inline int error_of(enum SluiceStatus status) {
  return status == kSluiceOk ? MPI_SUCCESS : status == kSluiceTruncated ? MPI_ERR_TRUNCATE : MPI_ERR_OTHER;
}

static inline ompi_communicator_t* comm_of(const struct Request* request) {
  return request->super.req_mpi_object.comm;
}

static inline struct Request* request_of(const struct SluiceCompletion* completion) {
  return (struct Request*)((char*)completion->operation - offsetof(struct Request, operation));
}
