// repaired [sessions]: what pml/cm on mtl/ofi gets wrong by itself, between two ranks. With the argument, in
// two sessions, one after the other.
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tests/mpi/programs/check.h"

enum { kSmall = 100, kMedium = 5000, kLarge = 50000, kTag = 7, kBlank = -1 };

static bool has_sessions;
static MPI_Comm group;
static int out[kLarge];
static int in[2 * kLarge];

// Takes the place of the C library's, in which btl/ofi would spend a second of MPI_Finalize.
__attribute__((visibility("default"))) unsigned sleep(unsigned seconds) {
  fprintf(stderr, "the library sleeps for %u s\n", seconds);
  return 0;
}

static void prepare(int first) {
  for (int i = 0; i < kLarge; i++) out[i] = first + i;
  for (int i = 0; i < 2 * kLarge; i++) in[i] = kBlank;
}

static void check_received(int first, int count, int stride) {
  for (int i = 0; i < 2 * kLarge; i++)
    CHECK(in[i] == (i % stride == 0 && i / stride < count ? first + i / stride : kBlank));
}

static void receive_with_gaps(bool matched, int sent, int room) {
  MPI_Datatype gaps;
  MPI_Type_vector(room, 1, 2, MPI_INT, &gaps);
  MPI_Type_commit(&gaps);
  MPI_Request send;
  MPI_Message message;
  MPI_Status status;
  prepare(rank);
  MPI_Issend(out, sent, MPI_INT, peer, kTag, group, &send);
  if (matched) MPI_Mprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, group, &message, MPI_STATUS_IGNORE);
  const int result = matched ? MPI_Mrecv(in, 1, gaps, &message, &status)
                             : MPI_Recv(in, 1, gaps, MPI_ANY_SOURCE, MPI_ANY_TAG, group, &status);
  CHECK(result == (sent > room ? MPI_ERR_TRUNCATE : MPI_SUCCESS));
  CHECK(status.MPI_SOURCE == peer && status.MPI_TAG == kTag && bytes_in(&status) == sent * (int)sizeof(int));
  check_received(peer, sent > room ? room : sent, 2);
  CHECK(MPI_Wait(&send, MPI_STATUS_IGNORE) == MPI_SUCCESS);
  MPI_Type_free(&gaps);
}

// Before the receives, and then after each.
static void restart(int count) {
  enum { kRounds = 3 };
  static char room[2 * kRounds * (sizeof out + MPI_BSEND_OVERHEAD)];
  MPI_Request send;
  MPI_Buffer_attach(room, sizeof room);
  MPI_Bsend_init(out, count, MPI_INT, peer, kTag, group, &send);
  for (int round = 0; round < kRounds; round++) {
    prepare(round);
    CHECK(MPI_Start(&send) == MPI_SUCCESS && MPI_Wait(&send, MPI_STATUS_IGNORE) == MPI_SUCCESS);
  }
  for (int round = 0; round < kRounds; round++) {
    CHECK(MPI_Recv(in, kLarge, MPI_INT, peer, kTag, group, MPI_STATUS_IGNORE) == MPI_SUCCESS);
    check_received(round, count, 1);
  }
  for (int round = 0; round < kRounds; round++) {
    prepare(round);
    CHECK(MPI_Start(&send) == MPI_SUCCESS && MPI_Wait(&send, MPI_STATUS_IGNORE) == MPI_SUCCESS);
    CHECK(MPI_Recv(in, kLarge, MPI_INT, peer, kTag, group, MPI_STATUS_IGNORE) == MPI_SUCCESS);
    check_received(round, count, 1);
    MPI_Barrier(group);
  }
  MPI_Request_free(&send);
  void* detached = NULL;
  int size = 0;
  MPI_Buffer_detach(&detached, &size);
}

// The second rank receives only once the first has played all its rounds of the collective.
static void collective_during_a_blocking_send(void) {
  MPI_Comm copy;
  MPI_Request request;
  MPI_Comm_idup(group, &copy, &request);
  if (rank == 0) MPI_Ssend(out, 1, MPI_INT, peer, kTag, group);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  if (rank == 1) MPI_Recv(in, 1, MPI_INT, peer, kTag, group, MPI_STATUS_IGNORE);
  MPI_Comm_free(&copy);
}

// The earlier of two like messages is matched but not received. Only the later one's send may complete.
static void synchronous_sends_out_of_order(void) {
  MPI_Request sends[2];
  MPI_Message message;
  int done = 0;
  for (int i = 0; i < 2; i++) MPI_Issend(&out[i], 1, MPI_INT, peer, kTag, group, &sends[i]);
  MPI_Mprobe(peer, kTag, group, &message, MPI_STATUS_IGNORE);
  MPI_Recv(in, 1, MPI_INT, peer, kTag, group, MPI_STATUS_IGNORE);
  MPI_Wait(&sends[1], MPI_STATUS_IGNORE);
  MPI_Test(&sends[0], &done, MPI_STATUS_IGNORE);
  CHECK(!done);
  MPI_Barrier(group);
  MPI_Mrecv(in, 1, MPI_INT, &message, MPI_STATUS_IGNORE);
  MPI_Wait(&sends[0], MPI_STATUS_IGNORE);
}

static void run_cases(void) {
  MPI_Comm_set_errhandler(group, MPI_ERRORS_RETURN);
  for (int matched = 0; matched < 2; matched++) {
    receive_with_gaps(matched, kSmall, kLarge);
    receive_with_gaps(matched, kLarge, kLarge);
    receive_with_gaps(matched, kSmall, kSmall - 1);
    receive_with_gaps(matched, kLarge, kSmall);
  }
  restart(kSmall);
  restart(kMedium);
  restart(kLarge);
  collective_during_a_blocking_send();
  synchronous_sends_out_of_order();
}

static void run_in_session(const char* name) {
#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
  MPI_Session session;
  MPI_Group everyone;
  MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
  MPI_Group_from_session_pset(session, "mpi://WORLD", &everyone);
  MPI_Comm_create_from_group(everyone, name, MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &group);
  MPI_Group_free(&everyone);
  MPI_Comm_rank(group, &rank);
  peer = 1 - rank;
  run_cases();
  MPI_Barrier(group);
  MPI_Comm_free(&group);
  MPI_Session_finalize(&session);
#else
  fprintf(stderr, "this library has no sessions, so no %s one\n", name);
  exit(EXIT_FAILURE);
#endif
}

// The launcher's PMIx server has two races between sessions, on TCP too, which this and the next avoid.
// It answers a client's last call before it notes that call, and no fence waits for one that left sooner.
__attribute__((visibility("default"))) int shutdown(int descriptor, int how) {
  if (has_sessions) usleep(200000);
  return (int)syscall(SYS_shutdown, descriptor, how);
}

// It also lets a rank out of the next session's fence when another leaves the last session.
static void await_the_end_of_the_peers_session(void) {
  const char* const marks[] = {"left.0", "left.1"};
  FILE* const mark = fopen(marks[rank], "w");
  CHECK(mark != NULL && fclose(mark) == 0);
  while (access(marks[peer], F_OK) != 0) usleep(1000);
}

int main(int argc, char** argv) {
  (void)argv;
  has_sessions = argc > 1;
  if (has_sessions) {
    run_in_session("first");
    await_the_end_of_the_peers_session();
    run_in_session("second");
    puts("passed");
    return 0;
  }
  start();
  group = MPI_COMM_WORLD;
  run_cases();
  return finish();
}
