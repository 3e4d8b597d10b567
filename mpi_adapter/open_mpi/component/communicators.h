// What the pml keeps for a communicator, and how MPI's envelope becomes the endpoint's.
//
// A message's tag holds the communicator's context in its upper half and MPI's tag in its lower. Its data is
// the sender's rank.
#pragma once

#include "peers.h"

// Open MPI leaves this type to each pml.
struct mca_pml_comm_t {
  opal_list_item_t item;
  ompi_communicator_t* comm;
  uint64_t context;
  bool has_lost_a_peer;
  uint32_t peers[];  // by remote rank: 0 until first use, and then the peer plus 1
};

void communicators_open(void);
void communicators_close(void);
int add_communicator(ompi_communicator_t* comm);
int delete_communicator(ompi_communicator_t* comm);

// A lost peer fails the wildcard receives of its own communicators, and no others.
void note_losses(void);
void fail_wildcards(const ompi_communicator_t* comm);

static inline uint32_t peer_at(ompi_communicator_t* comm, int rank) {
  uint32_t* known = &comm->c_pml_comm->peers[rank];
  if (OPAL_UNLIKELY(*known == 0)) *known = peer_of(&ompi_comm_peer_lookup(comm, rank)->super) + 1;
  return *known - 1;
}

static inline struct SluiceMessage message_to(ompi_communicator_t* comm, int rank, int tag, size_t size) {
  return (struct SluiceMessage){.tag = comm->c_pml_comm->context | (uint32_t)tag,
                                .data = (uint64_t)ompi_comm_rank(comm),
                                .size = size,
                                .peer = peer_at(comm, rank)};
}

// MPI_ANY_TAG leaves out the negative tags, which are those of collectives.
static inline struct SluiceSelector selector_for(ompi_communicator_t* comm, int rank, int tag) {
  return (struct SluiceSelector){.tag = comm->c_pml_comm->context | (tag == MPI_ANY_TAG ? 0 : (uint32_t)tag),
                                 .ignore = tag == MPI_ANY_TAG ? INT32_MAX : 0,
                                 .peer = rank == MPI_ANY_SOURCE ? SLUICE_ANY_PEER : peer_at(comm, rank)};
}

// As with ob1, the count of a truncated message is that of all that was sent.
static inline void describe(const struct SluiceMessage* message, ompi_status_public_t* status) {
  status->MPI_SOURCE = (int)message->data;
  status->MPI_TAG = (int)(uint32_t)message->tag;
  status->_ucount = message->size;
  status->_cancelled = 0;
}
