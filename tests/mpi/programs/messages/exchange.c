// exchange ROUNDS [STOP_FILE]: pairs of ranks swap small, eager and rendezvous messages.
// With STOP_FILE they then go on until it exists, and for ROUNDS more: time for a test to disturb them.
#include <string.h>
#include <unistd.h>

#include "tests/mpi/programs/check.h"

// Tests look for this on the wire.
static const char kMarker[] = "a sentence that an eavesdropper could read";

static void swap_marker(int copies) {
  enum { kMostCopies = 1000 };
  static char out[kMostCopies][sizeof kMarker];
  static char in[kMostCopies][sizeof kMarker];
  int size = copies * (int)sizeof kMarker;
  for (int i = 0; i < copies; i++) memcpy(out[i], kMarker, sizeof kMarker);
  blank(in[0], size);
  MPI_Sendrecv(out, size, MPI_BYTE, peer, 1, in, size, MPI_BYTE, peer, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  CHECK(memcmp(in, out, size) == 0);
}

static void run_round(void) {
  static const int kSizes[] = {0, 8, 1000, 10 * kKiB, 100 * kKiB};
  static uint64_t seed = 0;
  for (int i = 0; i < LENGTH(kSizes); i++) swap_with_peer(kSizes[i], seed++);
  swap_marker(1);
  swap_marker(1000);
}

static void run_until_exists(const char* file) {
  for (int stop = 0; !stop;) {
    run_round();
    usleep(2000);
    stop = access(file, F_OK) == 0;
    MPI_Bcast(&stop, 1, MPI_INT, 0, MPI_COMM_WORLD);
  }
}

int main(int argc, char** argv) {
  start();
  long rounds = number_argument(argc, argv, 1);
  for (long i = 0; i < rounds; i++) run_round();
  if (argc > 2) {
    announce_ready();
    run_until_exists(argv[2]);
    for (long i = 0; i < rounds; i++) run_round();
  }
  return finish();
}
