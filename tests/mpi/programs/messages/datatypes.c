// datatypes: matched receives and persistent sends of derived datatypes, between two ranks.
#include <stdlib.h>
#include <string.h>

#include "tests/mpi/programs/check.h"

enum { kMostElements = 20000, kRoom = kMostElements * 64 };

static MPI_Status receive_matched(char* buffer, int count, MPI_Datatype type, bool blocking) {
  MPI_Message message;
  MPI_Request request;
  MPI_Status status;
  MPI_Mprobe(peer, 7, MPI_COMM_WORLD, &message, MPI_STATUS_IGNORE);
  if (blocking) {
    MPI_Mrecv(buffer, count, type, &message, &status);
  } else {
    MPI_Imrecv(buffer, count, type, &message, &request);
    MPI_Wait(&request, &status);
  }
  CHECK(message == MPI_MESSAGE_NULL);
  return status;
}

// The same bytes come twice. A matched receive must leave what MPI_Recv leaves, gaps and all.
static void compare_with_recv(MPI_Datatype type, int count, int bytes, bool blocking) {
  static char out[kRoom], expected[kRoom], got[kRoom];
  fill(out, bytes, count);
  blank(expected, kRoom);
  blank(got, kRoom);
  MPI_Request sends[2];
  MPI_Isend(out, bytes, MPI_PACKED, peer, 6, MPI_COMM_WORLD, &sends[0]);
  MPI_Issend(out, bytes, MPI_PACKED, peer, 7, MPI_COMM_WORLD, &sends[1]);
  MPI_Recv(expected, count, type, peer, 6, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Status status = receive_matched(got, count, type, blocking);
  MPI_Waitall(2, sends, MPI_STATUSES_IGNORE);
  CHECK(status.MPI_SOURCE == peer && status.MPI_TAG == 7 && bytes_in(&status) == bytes);
  CHECK(is_blank(expected, kRoom) == (bytes == 0));
  CHECK(memcmp(got, expected, kRoom) == 0);
}

static void send_persistently(int bytes, MPI_Aint offset, bool from_bottom) {
  static char out[kRoom], in[kRoom];
  MPI_Aint start = offset;
  if (from_bottom) MPI_Get_address(out + offset, &start);
  MPI_Datatype further_on;
  MPI_Type_create_hindexed_block(1, bytes / 2, &start, MPI_BYTE, &further_on);
  MPI_Type_commit(&further_on);
  MPI_Request send;
  MPI_Send_init(from_bottom ? MPI_BOTTOM : out, 2, further_on, peer, 0, MPI_COMM_WORLD, &send);
  MPI_Type_free(&further_on);
  for (int round = 0; round < 2; round++) {
    fill(out + offset, bytes, rank + round);
    MPI_Start(&send);
    MPI_Recv(in, bytes, MPI_BYTE, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Wait(&send, MPI_STATUS_IGNORE);
    CHECK(holds(in, bytes, peer + round));
  }
  MPI_Request_free(&send);
}

int main(void) {
  start();
  for (int from_bottom = 0; from_bottom < 2; from_bottom++) {
    send_persistently(16, 24, from_bottom);
    send_persistently(100 * kKiB, 1000, from_bottom);
  }
  MPI_Datatype types[] = {MPI_DATATYPE_NULL, MPI_DATATYPE_NULL, MPI_DATATYPE_NULL, MPI_DOUBLE_INT, MPI_INT};
  MPI_Type_vector(3, 1, 2, MPI_INT, &types[0]);
  MPI_Type_create_indexed_block(3, 1, (int[]){2, 0, 1}, MPI_INT, &types[1]);  // no gap, but out of order
  MPI_Type_contiguous(3, MPI_INT, &types[2]);
  for (int i = 0; i < 3; i++) MPI_Type_commit(&types[i]);

  for (int i = 0; i < LENGTH(types); i++) {
    int size = 0;
    MPI_Type_size(types[i], &size);
    for (int blocking = 0; blocking < 2; blocking++) {
      compare_with_recv(types[i], 1, size, blocking);
      compare_with_recv(types[i], 5, 0, blocking);
      compare_with_recv(types[i], 5, 2 * size + 8, blocking);  // ends inside an element
      compare_with_recv(types[i], kMostElements, kMostElements * size, blocking);
    }
  }
  for (int i = 0; i < 3; i++) MPI_Type_free(&types[i]);
  return finish();
}
