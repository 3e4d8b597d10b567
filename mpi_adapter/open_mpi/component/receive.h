// The pml's receives and probes.
#pragma once

#include "open_mpi.h"

int pml_irecv_init(void* buffer, size_t count, ompi_datatype_t* type, int rank, int tag,
                   ompi_communicator_t* comm, ompi_request_t** result);
int pml_irecv(void* buffer, size_t count, ompi_datatype_t* type, int rank, int tag, ompi_communicator_t* comm,
              ompi_request_t** result);
int pml_recv(void* buffer, size_t count, ompi_datatype_t* type, int rank, int tag, ompi_communicator_t* comm,
             ompi_status_public_t* status);

int pml_iprobe(int rank, int tag, ompi_communicator_t* comm, int* matched, ompi_status_public_t* status);
int pml_probe(int rank, int tag, ompi_communicator_t* comm, ompi_status_public_t* status);
int pml_improbe(int rank, int tag, ompi_communicator_t* comm, int* matched, ompi_message_t** message,
                ompi_status_public_t* status);
int pml_mprobe(int rank, int tag, ompi_communicator_t* comm, ompi_message_t** message,
               ompi_status_public_t* status);

int pml_imrecv(void* buffer, size_t count, ompi_datatype_t* type, ompi_message_t** message,
               ompi_request_t** result);
int pml_mrecv(void* buffer, size_t count, ompi_datatype_t* type, ompi_message_t** message,
              ompi_status_public_t* status);
