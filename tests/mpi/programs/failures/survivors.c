// survivors SECONDS: for Open MPI 5's ULFM. The last rank first computes for SECONDS with no call to MPI,
// which is no failure, and then is killed. The others, with messages on their way to it, shrink and go on.
#include <signal.h>
#include <stdio.h>
#include <time.h>

#include "tests/mpi/programs/check.h"

#ifdef MPI_ERR_PROC_FAILED
#include <mpi-ext.h>

static int count_members(MPI_Comm group) {
  int members = 1;
  CHECK(MPI_Allreduce(MPI_IN_PLACE, &members, 1, MPI_INT, MPI_SUM, group) == MPI_SUCCESS);
  return members;
}

static void compute(long seconds) {
  for (time_t end = time(NULL) + seconds; time(NULL) <= end;) continue;
}

int main(int argc, char** argv) {
  static char buffer[kMiB];
  start();
  const long seconds = number_argument(argc, argv, 1);
  const int victim = ranks - 1;
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  CHECK(count_members(MPI_COMM_WORLD) == ranks);
  if (rank == victim) compute(seconds);
  CHECK(count_members(MPI_COMM_WORLD) == ranks);
  if (rank == victim) {
    for (int i = 0; i < victim; i++) MPI_Recv(NULL, 0, MPI_BYTE, i, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    raise(SIGKILL);
  }
  MPI_Send(NULL, 0, MPI_BYTE, victim, 1, MPI_COMM_WORLD);

  int error_class = 0;
  MPI_Error_class(MPI_Ssend(buffer, kMiB, MPI_BYTE, victim, 0, MPI_COMM_WORLD), &error_class);
  CHECK(error_class == MPI_ERR_PROC_FAILED);
  MPI_Comm survivors;
  CHECK(MPIX_Comm_shrink(MPI_COMM_WORLD, &survivors) == MPI_SUCCESS);
  // Long enough for Sluice to give the dead rank up too, and then to stop waiting for word of its death.
  for (int more = 1, end = (int)time(NULL) + 2 * (int)seconds; more;) {
    more = time(NULL) <= end;
    CHECK(MPI_Allreduce(MPI_IN_PLACE, &more, 1, MPI_INT, MPI_LAND, survivors) == MPI_SUCCESS);
  }
  printf("%d survivors\n", count_members(survivors));
  fflush(stdout);
  return MPI_Finalize();
}
#else
int main(void) {
  fputs("this MPI has no ULFM\n", stderr);
  return 1;
}
#endif
