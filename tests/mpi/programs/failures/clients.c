// clients serve COUNT: accepts so many clients in turn, and takes their messages with wildcard receives.
// clients finalize|exit|kill [connected]: one client, which leaves in that way. Unless `connected`, it
// disconnects first. The port's name is in the file `port`.
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "tests/mpi/programs/check.h"

enum { kSize = 100 * kKiB };

static char buffer[kSize];
static char port[MPI_MAX_PORT_NAME];

static void serve_one(int number) {
  MPI_Comm client = MPI_COMM_NULL;
  MPI_Comm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &client);
  MPI_Status status;
  MPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, client, &status);
  MPI_Recv(buffer, kSize, MPI_BYTE, MPI_ANY_SOURCE, MPI_ANY_TAG, client, &status);
  CHECK(holds(buffer, kSize, 1));
  fill(buffer, kSize, 2);
  MPI_Send(buffer, kSize, MPI_BYTE, 0, 0, client);
  if (status.MPI_TAG) MPI_Comm_disconnect(&client);
  printf("served %d\n", number);
  fflush(stdout);
}

static int serve(long count) {
  MPI_Open_port(MPI_INFO_NULL, port);
  FILE* file = fopen("port", "w");
  CHECK(file != NULL && fputs(port, file) >= 0 && fclose(file) == 0);
  announce_ready();
  // This one stays posted while the clients come and go.
  int word = 0;
  MPI_Request standing = MPI_REQUEST_NULL;
  MPI_Irecv(&word, 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &standing);
  for (int i = 1; i <= count; i++) serve_one(i);
  const int sent = 7;
  MPI_Send(&sent, 1, MPI_INT, rank, 0, MPI_COMM_WORLD);
  MPI_Wait(&standing, MPI_STATUS_IGNORE);
  CHECK(word == sent);
  // MPI_Finalize would wait for the clients that never disconnected.
  puts("all served");
  fflush(stdout);
  for (;;) pause();
}

int main(int argc, char** argv) {
  start();
  CHECK(argc > 1);
  if (strcmp(argv[1], "serve") == 0) return serve(number_argument(argc, argv, 2));
  FILE* file = fopen("port", "r");
  CHECK(file != NULL && fgets(port, sizeof port, file) != NULL && fclose(file) == 0);
  const bool disconnects = argc == 2;
  MPI_Comm server = MPI_COMM_NULL;
  MPI_Comm_connect(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &server);
  fill(buffer, kSize, 1);
  MPI_Send(buffer, kSize, MPI_BYTE, 0, disconnects, server);
  MPI_Recv(buffer, kSize, MPI_BYTE, 0, 0, server, MPI_STATUS_IGNORE);
  CHECK(holds(buffer, kSize, 2));
  if (disconnects) MPI_Comm_disconnect(&server);
  puts("leaving");
  fflush(stdout);
  if (strcmp(argv[1], "finalize") == 0) return finish();
  while (access("leave", F_OK) != 0) usleep(1000);
  if (strcmp(argv[1], "kill") == 0) raise(SIGKILL);
  return 0;
}
