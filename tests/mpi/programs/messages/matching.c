// matching CASE...: MPI's rules for which receive gets which message, between two ranks.
#include <stdlib.h>
#include <string.h>

#include "tests/mpi/programs/check.h"

enum { kRounds = 10, kLargest = 300 * kKiB, kSignalTag = 30000 };

static const int kSizes[] = {0, 1, 100, 3000, 16 * kKiB, 16 * kKiB + 1, kLargest};
static char in[kLargest];

// Sends in flight. Message number N has the size size_of(N) and the seed N.
typedef struct {
  int count;
  char** buffers;
  MPI_Request* requests;
} Sends;

static int size_of(int number) { return kSizes[number % LENGTH(kSizes)]; }

// Message N gets the tag N % tags.
static Sends post_sends(int destination, int count, int tags) {
  Sends sends = {count, (char**)calloc(count, sizeof(char*)),
                 (MPI_Request*)calloc(count, sizeof(MPI_Request))};
  CHECK(sends.buffers != NULL && sends.requests != NULL);
  for (int i = 0; i < count; i++) {
    sends.buffers[i] = allocate(size_of(i));
    fill(sends.buffers[i], size_of(i), i);
    MPI_Isend(sends.buffers[i], size_of(i), MPI_BYTE, destination, i % tags, MPI_COMM_WORLD,
              &sends.requests[i]);
  }
  return sends;
}

static void complete(Sends sends) {
  MPI_Waitall(sends.count, sends.requests, MPI_STATUSES_IGNORE);
  for (int i = 0; i < sends.count; i++) free(sends.buffers[i]);
  free((void*)sends.buffers);
  free((void*)sends.requests);
}

static void check_message(const char* buffer, const MPI_Status* status, int number) {
  CHECK(bytes_in(status) == size_of(number));
  CHECK(holds(buffer, size_of(number), number));
}

static MPI_Status receive(int source, int tag, int number) {
  MPI_Status status;
  blank(in, size_of(number));
  MPI_Recv(in, kLargest, MPI_BYTE, source, tag, MPI_COMM_WORLD, &status);
  check_message(in, &status, number);
  return status;
}

static void signal_peer(void) { MPI_Send(NULL, 0, MPI_BYTE, peer, kSignalTag, MPI_COMM_WORLD); }

static void await_peer(void) {
  MPI_Recv(NULL, 0, MPI_BYTE, peer, kSignalTag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static bool is_waiting(int source, int tag) {
  int found = 0;
  MPI_Iprobe(source, tag, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
  return found;
}

static void probe(void) {
  Sends sends = post_sends(peer, LENGTH(kSizes), LENGTH(kSizes));
  for (int i = 0; i < sends.count; i++) {
    MPI_Status status;
    MPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &status);
    CHECK(status.MPI_SOURCE == peer && status.MPI_TAG == i && bytes_in(&status) == size_of(i));
    CHECK(is_waiting(peer, i));
    CHECK(!is_waiting(rank, i));
    receive(peer, i, i);
    CHECK(!is_waiting(peer, i));
  }
  complete(sends);
}

static void mprobe(void) {
  Sends sends = post_sends(peer, LENGTH(kSizes), 1);
  MPI_Message claimed[LENGTH(kSizes)];
  MPI_Status status;
  for (int i = 0; i < LENGTH(kSizes); i++) {
    MPI_Mprobe(peer, 0, MPI_COMM_WORLD, &claimed[i], &status);
    CHECK(bytes_in(&status) == size_of(i));
  }
  CHECK(!is_waiting(peer, 0));
  for (int i = LENGTH(kSizes) - 1; i >= 0; i--) {
    blank(in, kLargest);
    MPI_Mrecv(in, kLargest, MPI_BYTE, &claimed[i], &status);
    check_message(in, &status, i);
  }
  complete(sends);
}

static bool try_cancel(MPI_Request* request, MPI_Status* status) {
  int cancelled = 0;
  MPI_Cancel(request);
  MPI_Wait(request, status);
  MPI_Test_cancelled(status, &cancelled);
  return cancelled;
}

static void cancel(void) {
  static char abandoned[kLargest];
  MPI_Request request;
  MPI_Status status;
  blank(abandoned, kLargest);
  MPI_Irecv(abandoned, kLargest, MPI_BYTE, peer, 0, MPI_COMM_WORLD, &request);
  CHECK(try_cancel(&request, &status));
  signal_peer();
  await_peer();
  Sends sends = post_sends(peer, LENGTH(kSizes), 1);
  // Now a cancel races with the message, which must arrive once whichever wins.
  for (int i = 0; i < sends.count; i++) {
    blank(in, kLargest);
    MPI_Irecv(in, kLargest, MPI_BYTE, peer, 0, MPI_COMM_WORLD, &request);
    if (try_cancel(&request, &status)) {
      CHECK(is_blank(in, kLargest));
      receive(peer, 0, i);
    } else {
      check_message(in, &status, i);
    }
  }
  complete(sends);
  CHECK(is_blank(abandoned, kLargest));
}

static void truncate_all(bool posted_first) {
  static char buffers[LENGTH(kSizes)][kLargest];
  MPI_Request requests[LENGTH(kSizes)];
  Sends sends = {0};
  if (!posted_first) {
    sends = post_sends(peer, LENGTH(kSizes), LENGTH(kSizes));
    MPI_Probe(peer, LENGTH(kSizes) - 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
  for (int i = 0; i < LENGTH(kSizes); i++) {
    blank(buffers[i], kLargest);
    MPI_Irecv(buffers[i], size_of(i) / 2, MPI_BYTE, peer, i, MPI_COMM_WORLD, &requests[i]);
  }
  signal_peer();
  await_peer();
  if (posted_first) sends = post_sends(peer, LENGTH(kSizes), LENGTH(kSizes));
  for (int i = 0; i < LENGTH(kSizes); i++) {
    int room = size_of(i) / 2;
    int error_class = 0;
    MPI_Error_class(MPI_Wait(&requests[i], MPI_STATUS_IGNORE), &error_class);
    CHECK(error_class == (size_of(i) == 0 ? MPI_SUCCESS : MPI_ERR_TRUNCATE));
    CHECK(holds(buffers[i], room, i));
    CHECK(is_blank(buffers[i] + room, kLargest - room));
  }
  complete(sends);
}

// Open MPI 4.1's own ob1 fails this where it uses RDMA: it writes past the short buffer.
static void truncation(void) {
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  truncate_all(true);
  truncate_all(false);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL);
  swap_with_peer(kLargest, 0);
}

static void wildcards(void) {
  enum { kCount = 60, kTags = 5 };
  Sends sends = post_sends(peer, kCount, kTags);
  for (int i = 0; i < kCount; i++) {
    MPI_Status status = receive(i & 1 ? MPI_ANY_SOURCE : peer, i & 2 ? MPI_ANY_TAG : i % kTags, i);
    CHECK(status.MPI_SOURCE == peer && status.MPI_TAG == i % kTags);
  }
  complete(sends);
}

// Of two posted receives that both match, the older gets the message, wildcard or not.
static void posting_order(void) {
  static char buffers[LENGTH(kSizes)][kLargest];
  MPI_Request requests[LENGTH(kSizes)];
  MPI_Status statuses[LENGTH(kSizes)];
  for (int i = 0; i < LENGTH(kSizes); i++) {
    blank(buffers[i], kLargest);
    MPI_Irecv(buffers[i], kLargest, MPI_BYTE, i & 1 ? MPI_ANY_SOURCE : peer, i & 2 ? MPI_ANY_TAG : 0,
              MPI_COMM_WORLD, &requests[i]);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  complete(post_sends(peer, LENGTH(kSizes), 1));
  MPI_Waitall(LENGTH(kSizes), requests, statuses);
  for (int i = 0; i < LENGTH(kSizes); i++) check_message(buffers[i], &statuses[i], i);
}

static void ssend(void) {
  static char out[kLargest];
  for (int i = 0; i < LENGTH(kSizes); i++) {
    MPI_Request request;
    fill(out, size_of(i), i);
    MPI_Issend(out, size_of(i), MPI_BYTE, peer, 0, MPI_COMM_WORLD, &request);
    MPI_Probe(peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    signal_peer();
    await_peer();
    // The peer has seen the message but not received it.
    int done = 0;
    MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    CHECK(!done);
    signal_peer();
    await_peer();
    receive(peer, 0, i);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  }
}

static void self(void) {
  Sends to_peer = post_sends(peer, LENGTH(kSizes), 1);
  Sends to_self = post_sends(rank, LENGTH(kSizes), 1);
  for (int i = 0; i < LENGTH(kSizes); i++) CHECK(receive(rank, 0, i).MPI_SOURCE == rank);
  for (int i = 0; i < LENGTH(kSizes); i++) CHECK(receive(MPI_ANY_SOURCE, 0, i).MPI_SOURCE == peer);
  complete(to_self);
  complete(to_peer);
}

// More eager bytes than a new peer has credit for, with the last message wanted first.
static void reverse(void) {
  enum { kCount = 280 };
  Sends sends = post_sends(peer, kCount, kCount);
  for (int i = kCount - 1; i >= 0; i--) receive(peer, i, i);
  complete(sends);
}

static const struct {
  const char* name;
  void (*run)(void);
} kCases[] = {
    {"probe", probe},           {"mprobe", mprobe},       {"cancel", cancel},
    {"truncation", truncation}, {"wildcards", wildcards}, {"posting_order", posting_order},
    {"ssend", ssend},           {"self", self},           {"reverse", reverse},
};

static void run_case(const char* name) {
  void (*run)(void) = NULL;
  for (int i = 0; i < LENGTH(kCases); i++) {
    if (strcmp(name, kCases[i].name) == 0) run = kCases[i].run;
  }
  CHECK(run != NULL);
  for (int round = 0; round < kRounds; round++) {
    run();
    MPI_Barrier(MPI_COMM_WORLD);
  }
}

int main(int argc, char** argv) {
  start();
  CHECK(argc >= 2 && ranks == 2);
  for (int i = 1; i < argc; i++) run_case(argv[i]);
  return finish();
}
