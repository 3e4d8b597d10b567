// An ordinary MPI program for two ranks, which knows nothing of Sluice. Rank 1 sends each message back, and
// rank 0 times the trip and compares every byte.
//
//   mpicc echo.c -o echo && sluice run --driver memif -- mpirun -np 2 ./echo
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { kLargest = 1 << 20, kMostTrips = 20000 };

static char sent[kLargest + kMostTrips];
static char returned[kLargest];

static void echo(int size, int trips) {
  for (int trip = 0; trip < trips; trip++) {
    MPI_Recv(returned, size, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Send(returned, size, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
  }
}

static int by_value(const void* left, const void* right) {
  double difference = *(const double*)left - *(const double*)right;
  return (difference > 0) - (difference < 0);
}

static void measure(int size, int trips) {
  static double one_way[kMostTrips];
  for (int trip = 0; trip < trips; trip++) {
    const char* message = sent + trip;  // each differs from the one before
    double start = MPI_Wtime();
    MPI_Send(message, size, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
    MPI_Recv(returned, size, MPI_BYTE, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    one_way[trip] = (MPI_Wtime() - start) / 2;
    if (memcmp(message, returned, size) != 0) {
      fprintf(stderr, "echo: a message of %d bytes came back wrong\n", size);
      MPI_Abort(MPI_COMM_WORLD, 1);
    }
  }
  qsort(one_way, trips, sizeof *one_way, by_value);
  double median = one_way[trips / 2];
  printf("%10d %10d %12.2f %12.2f %10.0f\n", size, trips, median * 1e6, one_way[trips * 99 / 100] * 1e6,
         size / median / 1e6);
}

int main(int argc, char** argv) {
  static const struct {
    int size;
    int trips;
  } kSteps[] = {{8, kMostTrips}, {1024, 10000}, {65536, 1000}, {kLargest, 200}};
  int rank = 0;
  int ranks = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  if (ranks != 2) {
    fprintf(stderr, "echo: this needs two ranks; start it with -np 2\n");
    MPI_Abort(MPI_COMM_WORLD, 2);
  }
  for (size_t i = 0; i < sizeof sent; i++) sent[i] = (char)random();
  if (rank == 0) printf("%10s %10s %12s %12s %10s\n", "bytes", "trips", "one way, us", "p99, us", "MB/s");
  for (size_t i = 0; i < sizeof kSteps / sizeof *kSteps; i++) {
    (rank == 0 ? measure : echo)(kSteps[i].size, kSteps[i].trips);
  }
  if (rank == 0) puts("Every byte came back right.");
  return MPI_Finalize();
}
