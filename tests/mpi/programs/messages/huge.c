// Rank 0 sends one message of more than 4 GiB.
#include <sys/mman.h>

#include "tests/mpi/programs/check.h"

enum { kBlocks = 4099 };

int main(void) {
  start();
  MPI_Datatype block;
  MPI_Type_contiguous(kMiB, MPI_BYTE, &block);
  MPI_Type_commit(&block);
  size_t size = (size_t)kBlocks * kMiB;
  char* buffer = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK(buffer != MAP_FAILED);
  madvise(buffer, size, MADV_HUGEPAGE);  // or page faults take most of the time
  if (rank == 0) {
    fill(buffer, size, 0);
    MPI_Send(buffer, kBlocks, block, peer, 0, MPI_COMM_WORLD);
  } else {
    MPI_Status status;
    MPI_Count received = 0;
    MPI_Recv(buffer, kBlocks, block, peer, 0, MPI_COMM_WORLD, &status);
    MPI_Get_elements_x(&status, block, &received);
    CHECK(received == (MPI_Count)size);
    CHECK(holds(buffer, size, 0));
  }
  munmap(buffer, size);
  MPI_Type_free(&block);
  return finish();
}
