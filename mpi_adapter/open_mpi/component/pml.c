// pml/sluice: Open MPI's point-to-point layer, straight on the endpoint, which does the matching.
#include "receive.h"
#include "request.h"
#include "send.h"

// Open MPI uses it only where `pml` names it.
enum { kPriority = 100 };

// A name is used again when jobs come and go, so these are fetched anew. Those that have no address yet are
// fetched at first use.
static int add_processes(ompi_proc_t** processes, size_t count) {
  for (size_t i = 0; i < count; i++) fetch_peer(&processes[i]->super);
  return OMPI_SUCCESS;
}

static int delete_processes(ompi_proc_t** processes __attribute__((unused)),
                            size_t count __attribute__((unused))) {
  return OMPI_SUCCESS;
}

static int enable(bool on __attribute__((unused))) { return OMPI_SUCCESS; }

static int dump(ompi_communicator_t* comm __attribute__((unused)), int verbose __attribute__((unused))) {
  return OMPI_ERR_NOT_IMPLEMENTED;
}

#if OMPI_MAJOR_VERSION >= 5
// Without ULFM this concerns only the caller's own process, whose later calls Open MPI then fails itself.
static int revoke_communicator(ompi_communicator_t* comm __attribute__((unused)),
                               bool only_collectives __attribute__((unused))) {
#if OPAL_ENABLE_FT_MPI
  if (OMPI_COMM_IS_INTER(comm)) revoke_communicator(comm->c_local_comm, only_collectives);
  comm->coll_revoked = true;
  if (!only_collectives) comm->comm_revoked = true;
#endif
  return OMPI_SUCCESS;
}
#endif

static mca_pml_base_module_t module = {
    .pml_add_procs = add_processes,
    .pml_del_procs = delete_processes,
    .pml_enable = enable,
    .pml_progress = sluice_progress,
    .pml_add_comm = add_communicator,
    .pml_del_comm = delete_communicator,
    .pml_irecv_init = pml_irecv_init,
    .pml_irecv = pml_irecv,
    .pml_recv = pml_recv,
    .pml_isend_init = pml_isend_init,
    .pml_isend = pml_isend,
    .pml_send = pml_send,
    .pml_iprobe = pml_iprobe,
    .pml_probe = pml_probe,
    .pml_start = start_requests,
    .pml_improbe = pml_improbe,
    .pml_mprobe = pml_mprobe,
    .pml_imrecv = pml_imrecv,
    .pml_mrecv = pml_mrecv,
    .pml_dump = dump,
    .pml_max_contextid = INT32_MAX,
    .pml_max_tag = INT32_MAX,
#if OMPI_MAJOR_VERSION >= 5
    .pml_revoke_comm = revoke_communicator,
    .pml_flags = MCA_PML_BASE_FLAG_SUPPORTS_EXT_CID,
#endif
};

// Whether the loaded Open MPI and engine are those that this was built for. Open MPI's insides differ with
// its release and with the options of its build. `sluice run` asks too, through the probe.
SLUICE_EXPORT bool sluice_component_fits(void) {
  char expected[MPI_MAX_LIBRARY_VERSION_STRING];
  char version[MPI_MAX_LIBRARY_VERSION_STRING] = "";
  int length = snprintf(expected, sizeof expected, "Open MPI v%d.%d.%d", OMPI_MAJOR_VERSION,
                        OMPI_MINOR_VERSION, OMPI_RELEASE_VERSION);
  PMPI_Get_library_version(version, &(int){0});
  return strncmp(version, expected, length) == 0 && (version[length] < '0' || version[length] > '9') &&
         strstr(version, OPAL_PACKAGE_STRING) != NULL && strcmp(sluice_version(), SLUICE_VERSION) == 0 &&
         strstr(kThreadLayer, "pthreads") != NULL &&
         OBJ_CLASS(ompi_request_t)->cls_sizeof == sizeof(ompi_request_t) &&
         OBJ_CLASS(ompi_communicator_t)->cls_sizeof == sizeof(ompi_communicator_t) &&
         OBJ_CLASS(ompi_datatype_t)->cls_sizeof == sizeof(ompi_datatype_t) &&
         OBJ_CLASS(ompi_proc_t)->cls_sizeof == sizeof(ompi_proc_t) &&
         OBJ_CLASS(opal_convertor_t)->cls_sizeof == sizeof(opal_convertor_t);
}

// Null if there is no reason.
static const char* why_unfit(void) {
  if (!sluice_component_fits()) {
    return "this program uses another Open MPI than the one that Sluice was set up for; load the program's "
           "MPI before `sluice run` or `sluice env`";
  }
#if OMPI_MAJOR_VERSION >= 5 && OPAL_ENABLE_FT_MPI
  if (ompi_ftmpi_enabled)
    return "ULFM was turned on where Sluice could not see it; set OMPI_MCA_mpi_ft_enable=1 before `sluice "
           "run`";
#endif
  return NULL;
}

static mca_pml_base_module_t* open_endpoint(int* priority, bool progress_threads __attribute__((unused)),
                                            bool mpi_threads __attribute__((unused))) {
  const char* reason = why_unfit();
  if (reason != NULL) fprintf(stderr, "sluice: %s\n", reason);
  struct SluiceAddress address;
  if (reason != NULL || sluice_open(&address, note_losses) != kSluiceOk) return NULL;
  communicators_open();
  find_gpu_library();
  if (requests_open() != OPAL_SUCCESS || !publish_address(&address)) return NULL;
#if OMPI_MAJOR_VERSION >= 5
  // This starts btl/sluice. Early releases leave it to the pml.
  if (mca_bml_base_init(progress_threads, mpi_threads) != OMPI_SUCCESS) return NULL;
#endif
  *priority = kPriority;
  return &module;
}

// Not when the component closes: a tool that uses MPI_T keeps that from happening.
static int close_endpoint(void) {
  opal_progress_unregister(sluice_progress);
  sluice_close();
  requests_close();
  communicators_close();
  return OMPI_SUCCESS;
}

SLUICE_EXPORT mca_pml_base_component_t mca_pml_sluice_component = {
    .pmlm_version = {SLUICE_PML_VERSION, .mca_component_name = "sluice",
                     MCA_BASE_MAKE_VERSION(component, OMPI_MAJOR_VERSION, OMPI_MINOR_VERSION,
                                           OMPI_RELEASE_VERSION)},
    .pmlm_init = open_endpoint,
    .pmlm_finalize = close_endpoint,
};
