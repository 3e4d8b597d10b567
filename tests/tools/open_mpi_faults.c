// Two ranks. Each case hangs or gives a wrong status on a provider that only follows libfabric's rules.
#include <mpi.h>
#include <stdio.h>

#define CHECK(condition) check(condition, #condition)

static void check(int holds, const char* condition) {
  if (holds) return;
  fprintf(stderr, "failed: %s\n", condition);
  MPI_Abort(MPI_COMM_WORLD, 1);
}

static void receive_truncated_with_gaps(void) {
  MPI_Datatype every_other;
  MPI_Type_vector(2, 1, 2, MPI_INT, &every_other);
  MPI_Type_commit(&every_other);
  int got[5] = {0};
  MPI_Status status;
  CHECK(MPI_Recv(got, 1, every_other, 0, MPI_ANY_TAG, MPI_COMM_WORLD, &status) == MPI_ERR_TRUNCATE);
  CHECK(status.MPI_TAG == 7 && status.MPI_SOURCE == 0);
  CHECK(got[0] == 1 && got[1] == 0 && got[2] == 2 && got[3] == 0 && got[4] == 0);
  MPI_Type_free(&every_other);
}

static int receive_matched(int count) {
  int got[4] = {0};
  MPI_Message message;
  MPI_Mprobe(0, 7, MPI_COMM_WORLD, &message, MPI_STATUS_IGNORE);
  const int result = MPI_Mrecv(got, count, MPI_INT, &message, MPI_STATUS_IGNORE);
  CHECK(got[count - 1] == count);
  return result;
}

static void cancel_twice(void) {
  MPI_Request request;
  MPI_Status status;
  int cancelled = 0;
  MPI_Irecv(NULL, 0, MPI_INT, 0, 8, MPI_COMM_WORLD, &request);
  MPI_Cancel(&request);
  MPI_Cancel(&request);
  MPI_Wait(&request, &status);
  MPI_Test_cancelled(&status, &cancelled);
  CHECK(cancelled);
}

int main(int count, char** words) {
  int rank = 0;
  MPI_Init(&count, &words);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  if (rank == 0) {
    const int sent[4] = {1, 2, 3, 4};
    for (int i = 0; i < 3; ++i) CHECK(MPI_Ssend(sent, 4, MPI_INT, 1, 7, MPI_COMM_WORLD) == MPI_SUCCESS);
  } else {
    receive_truncated_with_gaps();
    CHECK(receive_matched(4) == MPI_SUCCESS);
    CHECK(receive_matched(2) == MPI_ERR_TRUNCATE);
    cancel_twice();
  }
  return MPI_Finalize();
}
