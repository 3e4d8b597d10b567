# A module, so that only a job that asks for verbs loads rdma-core.
sluice_driver_module(verbs SOURCES rdma_device.cpp queue_pair.cpp verbs.cpp LINKS PkgConfig::VERBS)
