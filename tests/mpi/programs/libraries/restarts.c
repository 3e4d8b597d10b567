// restarts ROUNDS: several threads of two ranks each restart a persistent send as soon as it is complete.
// They then make buffered sends, which another thread may complete before MPI_Ibsend returns.
#include <pthread.h>

#include "tests/mpi/programs/check.h"

// A send of this size is completed by whichever thread polls.
enum { kThreads = 4, kCount = 5000, kBufferedPerRound = 100 };

static long rounds;

static void send_buffered(int tag) {
  for (int i = 0; i < kBufferedPerRound; i++) {
    int number = i;
    if (rank == 0) {
      MPI_Request send;
      MPI_Ibsend(&number, 1, MPI_INT, peer, tag, MPI_COMM_WORLD, &send);
      MPI_Wait(&send, MPI_STATUS_IGNORE);
    } else {
      MPI_Recv(&number, 1, MPI_INT, peer, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      CHECK(number == i);
    }
  }
  // So that the attached buffer has room again.
  MPI_Sendrecv(NULL, 0, MPI_INT, peer, tag, NULL, 0, MPI_INT, peer, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void* exchange(void* argument) {
  const int tag = *(const int*)argument;
  int out[kCount] = {0};
  int in[kCount];
  MPI_Request send;
  MPI_Send_init(out, kCount, MPI_INT, peer, tag, MPI_COMM_WORLD, &send);
  for (int round = 0; round < rounds; round++) {
    if (rank == 0) {
      fill((char*)out, sizeof out, round);
      MPI_Start(&send);
      MPI_Wait(&send, MPI_STATUS_IGNORE);
    } else {
      MPI_Recv(in, kCount, MPI_INT, peer, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      CHECK(holds((char*)in, sizeof in, round));
    }
  }
  MPI_Request_free(&send);
  for (int round = 0; round < rounds; round++) send_buffered(tag);
  return NULL;
}

int main(int argc, char** argv) {
  start_with(MPI_THREAD_MULTIPLE);
  rounds = number_argument(argc, argv, 1);
  static char attached[kMiB];
  MPI_Buffer_attach(attached, sizeof attached);
  pthread_t threads[kThreads];
  int tags[kThreads];
  for (int i = 0; i < kThreads; i++) {
    tags[i] = i;
    CHECK(pthread_create(&threads[i], NULL, exchange, &tags[i]) == 0);
  }
  for (int i = 0; i < kThreads; i++) pthread_join(threads[i], NULL);
  return finish();
}
