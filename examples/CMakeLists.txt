sluice_c_program(echo PkgConfig::OPEN_MPI)
