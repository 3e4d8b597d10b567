#include "communicators.h"

#include "abort.h"

static const uint32_t kLocalIndexBit = UINT32_C(1) << 31;

static opal_list_t all;
static opal_mutex_t all_lock;

void communicators_open(void) {
  OBJ_CONSTRUCT(&all, opal_list_t);
  OBJ_CONSTRUCT(&all_lock, opal_mutex_t);
}

void communicators_close(void) {
  OBJ_DESTRUCT(&all_lock);
  OBJ_DESTRUCT(&all);
}

static uint32_t context_of(const ompi_communicator_t* comm) {
#if OMPI_MAJOR_VERSION >= 5
  if (OMPI_COMM_IS_GLOBAL_INDEX(comm)) return comm->c_index;
  // One that is made from a group has another index in each process, and a 128-bit id. PMIx counts the id's
  // base, and one byte of the rest counts those that share it.
  uint8_t sub = 0;
  for (size_t i = 0; i < sizeof comm->c_contextid.cid_sub; i++)
    sub = sub * 31 + comm->c_contextid.cid_sub.u8[i];
  return kLocalIndexBit | (uint32_t)comm->c_contextid.cid_base << 8 | sub;
#else
  return comm->c_contextid;
#endif
}

static struct SluiceSelector everything_on(const struct mca_pml_comm_t* state) {
  return (struct SluiceSelector){.tag = state->context, .ignore = UINT32_MAX, .peer = SLUICE_ANY_PEER};
}

// What a program never received must not turn up on the next communicator that gets the same context.
static void discard_messages(const struct mca_pml_comm_t* state) {
  const struct SluiceSelector selector = everything_on(state);
  sluice_discard(&selector);
}

static bool is_taken(uint64_t context) {
  const struct mca_pml_comm_t* other = NULL;
  OPAL_LIST_FOREACH(other, &all, struct mca_pml_comm_t) {
    if (other->context == context) return true;
  }
  return false;
}

int add_communicator(ompi_communicator_t* comm) {
  const size_t ranks = (size_t)comm->c_remote_group->grp_proc_count;
  struct mca_pml_comm_t* state = calloc(1, sizeof *state + ranks * sizeof *state->peers);
  if (state == NULL) return OMPI_ERR_OUT_OF_RESOURCE;
  const uint32_t context = context_of(comm);
  const bool is_from_group = (context & kLocalIndexBit) != 0;
  OBJ_CONSTRUCT(&state->item, opal_list_item_t);
  state->comm = comm;
  state->context = (uint64_t)context << 32;
  comm->c_pml_comm = state;

  OPAL_THREAD_LOCK(&all_lock);
  if (is_from_group && is_taken(state->context))
    abort_job("two communicators that were made from groups have like ids; free the older one first");
  opal_list_append(&all, &state->item);
  OPAL_THREAD_UNLOCK(&all_lock);

  // Leftovers may have arrived since the context was freed. The members of such a communicator wait for each
  // other after this call, so none has sent on it yet.
  if (!is_from_group && !OMPI_COMM_IS_INTRINSIC(comm)) discard_messages(state);
  return OMPI_SUCCESS;
}

int delete_communicator(ompi_communicator_t* comm) {
  struct mca_pml_comm_t* state = comm->c_pml_comm;
  if (state == NULL) return OMPI_SUCCESS;
  OPAL_THREAD_LOCK(&all_lock);
  opal_list_remove_item(&all, &state->item);
  OPAL_THREAD_UNLOCK(&all_lock);
  discard_messages(state);
  OBJ_DESTRUCT(&state->item);
  free(state);
  comm->c_pml_comm = NULL;
  return OMPI_SUCCESS;
}

void fail_wildcards(const ompi_communicator_t* comm) {
  const struct SluiceSelector selector = everything_on(comm->c_pml_comm);
  sluice_fail_wildcards(&selector);
}

void note_losses(void) {
  OPAL_THREAD_LOCK(&all_lock);
  struct mca_pml_comm_t* state = NULL;
  OPAL_LIST_FOREACH(state, &all, struct mca_pml_comm_t) {
    const int ranks = state->comm->c_remote_group->grp_proc_count;
    for (int rank = 0; rank < ranks && !state->has_lost_a_peer; rank++)
      state->has_lost_a_peer = sluice_is_lost(find_peer(&ompi_comm_peer_lookup(state->comm, rank)->super));
    if (state->has_lost_a_peer) fail_wildcards(state->comm);
  }
  OPAL_THREAD_UNLOCK(&all_lock);
}
