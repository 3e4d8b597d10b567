// The pml's sends.
#pragma once

#include "open_mpi.h"

int pml_isend_init(const void* buffer, size_t count, ompi_datatype_t* type, int rank, int tag,
                   mca_pml_base_send_mode_t mode, ompi_communicator_t* comm, ompi_request_t** result);
int pml_isend(const void* buffer, size_t count, ompi_datatype_t* type, int rank, int tag,
              mca_pml_base_send_mode_t mode, ompi_communicator_t* comm, ompi_request_t** result);
int pml_send(const void* buffer, size_t count, ompi_datatype_t* type, int rank, int tag,
             mca_pml_base_send_mode_t mode, ompi_communicator_t* comm);
