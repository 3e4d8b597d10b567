# A module, so that only a job that asks for DPDK loads it. DPDK itself loads the drivers of its devices.
sluice_driver_module(dpdk
  SOURCES check.cpp eal.cpp marking.cpp module.cpp pcap_port.cpp port.cpp port_queue.cpp
          memif/bootstrap.cpp memif/job.cpp memif/memif.cpp memif/port.cpp
          pci/bifurcation.cpp pci/device.cpp pci/monitor.cpp pci/pci.cpp pci/queue.cpp pci/running_port.cpp
  LINKS PkgConfig::DPDK)
