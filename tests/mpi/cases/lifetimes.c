// A datatype, a communicator or a request lives for as long as an operation uses it, and no longer.
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "tests/mpi/cases/cases.h"

enum { kBlocks = 300, kStretch = 64, kMostStretches = 12 };

#if OMPI_MAJOR_VERSION == 5
enum { kToleratedGrowth = 400 * kStretch };  // on its own TCP, it loses about 350 bytes a step
#else
enum { kToleratedGrowth = 16 * kStretch };
#endif

static int out[2 * kBlocks], in[2 * kBlocks];

// Every other int, from the first or the second.
static MPI_Datatype new_type(int first) {
  int places[kBlocks];
  for (int i = 0; i < kBlocks; i++) places[i] = 2 * i + first;
  MPI_Datatype type;
  MPI_Type_create_indexed_block(kBlocks, 1, places, MPI_INT, &type);
  MPI_Type_commit(&type);
  return type;
}

static void with_requests(MPI_Datatype type, MPI_Comm comm) {
  MPI_Request requests[2];
  MPI_Irecv(in, 1, type, previous, 0, comm, &requests[0]);
  MPI_Isend(out, 1, type, next, 0, comm, &requests[1]);
  MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

static void with_persistent_requests(MPI_Datatype type, MPI_Comm comm) {
  MPI_Request requests[2];
  MPI_Recv_init(in, 1, type, previous, 0, comm, &requests[0]);
  MPI_Ssend_init(out, 1, type, next, 0, comm, &requests[1]);
  for (int i = 0; i < 2; i++) {
    MPI_Startall(2, requests);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
  }
  for (int i = 0; i < 2; i++) MPI_Request_free(&requests[i]);
}

static void with_a_matched_probe_and_a_freed_request(MPI_Datatype type, MPI_Comm comm) {
  MPI_Request request;
  MPI_Message message;
  MPI_Issend(out, 1, type, next, 0, comm, &request);
  MPI_Request_free(&request);
  MPI_Mprobe(previous, 0, comm, &message, MPI_STATUS_IGNORE);
  MPI_Mrecv(in, 1, type, &message, MPI_STATUS_IGNORE);
  MPI_Barrier(comm);
}

static void with_a_cancelled_receive(MPI_Datatype type, MPI_Comm comm) {
  MPI_Request request;
  MPI_Irecv(in, 1, type, previous, 1, comm, &request);
  MPI_Cancel(&request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Sendrecv(out, 1, type, next, 0, in, 1, type, previous, 0, comm, MPI_STATUS_IGNORE);
}

static void step_with_new_objects(int step) {
  static void (*const ways[])(MPI_Datatype, MPI_Comm) = {with_requests, with_persistent_requests,
                                                         with_a_matched_probe_and_a_freed_request,
                                                         with_a_cancelled_receive};
  const int first = step / LENGTH(ways) % 2;
  MPI_Datatype type = new_type(first);
  MPI_Comm comm;
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  for (int i = 0; i < LENGTH(out); i++) {
    out[i] = step + i + rank;
    in[i] = -1;
  }
  ways[step % LENGTH(ways)](type, comm);
  for (int i = 0; i < LENGTH(in); i++) CHECK(in[i] == (i % 2 == first ? step + i + previous : -1));
  MPI_Type_free(&type);
  MPI_Comm_free(&comm);
}

// Pools grow to a high-water mark, so some stretch of steps must pass without growth.
void reuse_objects_without_growth(void) {
  long growth = kToleratedGrowth + 1;
  for (int stretch = 0; stretch < kMostStretches && growth > kToleratedGrowth; stretch++) {
    const long before = heap_in_use();
    for (int step = 0; step < kStretch; step++) step_with_new_objects(step);
    growth = heap_in_use() - before;
    MPI_Allreduce(MPI_IN_PLACE, &growth, 1, MPI_LONG, MPI_MAX, MPI_COMM_WORLD);
  }
  CHECK(growth <= kToleratedGrowth);
}

// New objects take the memory and the context of the freed ones, if the library has let go of those too soon.
static void free_while_pending(int count) {
  const size_t length = (size_t)count * 2 * kBlocks;
  int *from = (int*)allocate(length * sizeof(int)), *to = (int*)allocate(length * sizeof(int));
  for (size_t i = 0; i < length; i++) {
    from[i] = (int)i + rank;
    to[i] = -1;
  }
  MPI_Datatype spread = new_type(0), type;
  MPI_Type_create_resized(spread, 0, sizeof out, &type);
  MPI_Type_commit(&type);
  MPI_Comm comm;
  MPI_Request send, receive;
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  MPI_Recv_init(to, count, type, MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &receive);
  MPI_Send_init(from, count, type, next, 5, comm, &send);
  MPI_Start(&receive);
  MPI_Type_free(&spread);
  MPI_Type_free(&type);
  MPI_Comm_free(&comm);
  step_with_new_objects(4);
  MPI_Start(&send);
  MPI_Request_free(&send);
  MPI_Status status;
  MPI_Wait(&receive, &status);
  MPI_Request_free(&receive);
  CHECK(status.MPI_SOURCE == previous && status.MPI_TAG == 5);
  for (size_t i = 0; i < length; i++) CHECK(to[i] == (i % 2 ? -1 : (int)i + previous));
  MPI_Barrier(MPI_COMM_WORLD);
  free(from);
  free(to);
}

void free_objects_in_use(void) {
  for (int count = 1; count <= 256; count *= 4) free_while_pending(count);
}

// The reply says that the message has arrived, and may come before the ack that says so.
void unmap_buffers_of_freed_requests(void) {
  enum { kSize = 160 << 10, kRounds = 600 };
  static unsigned char arrived[kSize];
  for (int round = 0; round < kRounds; round++) {
    if (rank == 0) {
      void* buffer = mmap(NULL, kSize, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
      CHECK(buffer != MAP_FAILED);
      memset(buffer, 1 + round % 255, kSize);
      MPI_Request request;
      MPI_Isend(buffer, kSize, MPI_BYTE, 1, 0, MPI_COMM_WORLD, &request);
      MPI_Request_free(&request);
      MPI_Recv(NULL, 0, MPI_BYTE, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      // Unlike munmap(), this keeps the next buffer from taking its address.
      CHECK(mmap(buffer, kSize, PROT_NONE, MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == buffer);
    } else if (rank == 1) {
      MPI_Recv(arrived, kSize, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      MPI_Send(NULL, 0, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
      CHECK(arrived[0] == 1 + round % 255 && memcmp(arrived, arrived + 1, kSize - 1) == 0);
    }
  }
}
