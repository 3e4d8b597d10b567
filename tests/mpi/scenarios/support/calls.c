#include "tests/mpi/scenarios/support/calls.h"

#include "tests/mpi/scenarios/support/trace.h"

const char* mode_name(Mode mode) {
  static const char* const names[] = {"standard", "synchronous", "buffered", "ready"};
  return names[mode];
}

const char* call_name(Call call) {
  static const char* const names[] = {"blocking", "non-blocking", "persistent"};
  return names[call];
}

MPI_Request call_send(Mode mode, Call call, const Buffer* buffer, int to, int tag, MPI_Comm comm) {
  typedef int Blocking(const void*, int, MPI_Datatype, int, int, MPI_Comm);
  typedef int WithRequest(const void*, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request*);
  static Blocking* const blocking[] = {MPI_Send, MPI_Ssend, MPI_Bsend, MPI_Rsend};
  static WithRequest* const nonblocking[] = {MPI_Isend, MPI_Issend, MPI_Ibsend, MPI_Irsend};
  static WithRequest* const persistent[] = {MPI_Send_init, MPI_Ssend_init, MPI_Bsend_init, MPI_Rsend_init};
  MPI_Request request = MPI_REQUEST_NULL;
  WithRequest* with_request = call == kPersistent ? persistent[mode] : nonblocking[mode];
  const int error =
      call == kBlocking
          ? blocking[mode](start_of(buffer), buffer->count, buffer->type, to, tag, comm)
          : with_request(start_of(buffer), buffer->count, buffer->type, to, tag, comm, &request);
  CHECK(outcome(error) == MPI_SUCCESS);
  return request;
}

static int class_of(int error) {
  int class = MPI_SUCCESS;
  MPI_Error_class(error, &class);
  return class;
}

// MPICH returns MPI_SUCCESS once a handler has had the error.
static _Thread_local int handled_class;

static void on_error(MPI_Comm* comm, int* error, ...) {
  (void)comm;
  char text[MPI_MAX_ERROR_STRING];
  int length = 0;
  MPI_Error_string(*error, text, &length);
  trace("    error: %s", text);
  const int class = class_of(*error);
  if (handled_class || (class != MPI_ERR_TRUNCATE && class != MPI_ERR_IN_STATUS))
    fail(__FILE__, __LINE__, text);
  handled_class = class;
}

void allow_truncation(void) {
  MPI_Errhandler handler;
  MPI_Comm_create_errhandler(on_error, &handler);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
  MPI_Comm_set_errhandler(MPI_COMM_SELF, handler);
  MPI_Errhandler_free(&handler);
}

int outcome(int returned) {
  const int class = handled_class;
  handled_class = MPI_SUCCESS;
  CHECK(class != MPI_SUCCESS || returned == MPI_SUCCESS);
  return class;
}

int complete(MPI_Request* request, MPI_Status* status, Random random) {
  static const char* const names[] = {"test", "testall", "waitany", "waitall", "waitsome", "wait", "wait"};
  const int way = below(&random, LENGTH(names));
  int error = MPI_SUCCESS, done = 0, index = 0;
  trace("    %s", names[way]);
  switch (way) {
    case 0:
      while (!done && !handled_class) error = MPI_Test(request, &done, status);
      break;
    case 1:
      while (!done && !handled_class) error = MPI_Testall(1, request, &done, status);
      break;
    case 2: error = MPI_Waitany(1, request, &index, status); break;
    case 3: error = MPI_Waitall(1, request, status); break;
    case 4: error = MPI_Waitsome(1, request, &done, &index, status); break;
    default: error = MPI_Wait(request, status);
  }
  const int class = outcome(error);
  return class == MPI_ERR_IN_STATUS ? class_of(status->MPI_ERROR) : class;
}

bool was_cancelled(const MPI_Status* status) {
  int cancelled = 0;
  MPI_Test_cancelled(status, &cancelled);
  return cancelled != 0;
}

bool describes(const MPI_Status* status, int source, int tag, int unit, int units) {
  int count = 0;
  MPI_Get_count(status, unit_type(unit), &count);
  if (status->MPI_SOURCE == source && status->MPI_TAG == tag && count == units) return true;
  trace("the status has source %d, tag %d and count %d, not %d, %d and %d", status->MPI_SOURCE,
        status->MPI_TAG, count, source, tag, units);
  return false;
}
