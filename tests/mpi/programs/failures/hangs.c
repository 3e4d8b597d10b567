// hangs HOW: a job that hangs or lags in that way, until it is killed or the file "stop" exists.
#include <string.h>
#include <unistd.h>

#include "tests/mpi/programs/check.h"

static char data[1000];

static void send_and_wait(int to, int tag, MPI_Comm comm) {
  MPI_Ssend(data, sizeof data, MPI_BYTE, to, tag, comm);
}

static void receive(int from, int tag) {
  MPI_Recv(data, sizeof data, MPI_BYTE, from, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void wrong_tag(void) { rank == 0 ? send_and_wait(peer, 7, MPI_COMM_WORLD) : receive(0, 8); }

static void wrong_communicator(void) {
  MPI_Comm other = MPI_COMM_NULL;
  MPI_Comm_dup(MPI_COMM_WORLD, &other);
  rank == 0 ? send_and_wait(peer, 7, other) : receive(0, 7);
}

static void cycle(void) { send_and_wait((rank + 1) % ranks, 5, MPI_COMM_WORLD); }

static void probe(void) { MPI_Probe(peer, MPI_ANY_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE); }

static void sum(void) { MPI_Allreduce(MPI_IN_PLACE, data, 8, MPI_BYTE, MPI_BOR, MPI_COMM_WORLD); }

static void last_skips_to_a_receive(void) { rank == ranks - 1 ? receive(0, 3) : sum(); }

static void last_computes_and_finalizes(void) {
  if (rank != ranks - 1) sum();
  while (access("stop", F_OK) != 0) usleep(10000);
}

static void go_round(useconds_t lag_of_last) {
  for (int stop = 0; !stop;) {
    if (rank == ranks - 1 && lag_of_last > 0) usleep(lag_of_last);
    stop = rank == 0 && access("stop", F_OK) == 0;
    MPI_Allreduce(MPI_IN_PLACE, &stop, 1, MPI_INT, MPI_LOR, MPI_COMM_WORLD);
  }
}

static void last_lags(void) { go_round(20000); }
static void healthy(void) { go_round(0); }

int main(int argc, char** argv) {
  static const struct {
    const char* name;
    void (*run)(void);
  } kWays[] = {{"tag", wrong_tag},
               {"communicator", wrong_communicator},
               {"cycle", cycle},
               {"probe", probe},
               {"skips", last_skips_to_a_receive},
               {"computes", last_computes_and_finalizes},
               {"lags", last_lags},
               {"healthy", healthy}};
  start();
  int way = 0;
  while (argc == 2 && way < LENGTH(kWays) && strcmp(argv[1], kWays[way].name) != 0) way++;
  CHECK(argc == 2 && way < LENGTH(kWays));
  MPI_Barrier(MPI_COMM_WORLD);
  announce_ready();
  kWays[way].run();
  MPI_Finalize();
  return 0;
}
