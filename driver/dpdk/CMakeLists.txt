# A module, so that only a job that asks for DPDK loads it. DPDK itself loads the drivers of its devices.
pkg_check_modules(DPDK REQUIRED IMPORTED_TARGET libdpdk)
pkg_check_modules(XDP REQUIRED IMPORTED_TARGET libbpf libxdp)
sluice_driver_module(dpdk
  SOURCES check.cpp eal.cpp marking.cpp module.cpp pcap_port.cpp port.cpp port_queue.cpp udp_ports.cpp
          memif/bootstrap.cpp memif/job.cpp memif/memif.cpp memif/port.cpp
          pci/device.cpp pci/pci.cpp
          xdp/descriptors.cpp xdp/filter.cpp xdp/kernel_neighbours.cpp xdp/xdp.cpp
  LINKS PkgConfig::DPDK PkgConfig::XDP Threads::Threads)

# The module looks for the XDP filter beside itself. libbpf reads the maps' types from what -g adds.
find_program(BPF_COMPILER NAMES clang-19 clang REQUIRED)
set(filter ${PROJECT_BINARY_DIR}/lib/sluice/xdp_filter.bpf.o)
add_custom_command(OUTPUT ${filter} DEPENDS xdp/filter.bpf.c
  COMMAND ${CMAKE_COMMAND} -E make_directory ${PROJECT_BINARY_DIR}/lib/sluice
  COMMAND ${BPF_COMPILER} -target bpf -O2 -g -Wall -idirafter /usr/include/${CMAKE_LIBRARY_ARCHITECTURE}
          -c ${CMAKE_CURRENT_SOURCE_DIR}/xdp/filter.bpf.c -o ${filter})
add_custom_target(sluice_xdp_filter DEPENDS ${filter})
add_dependencies(sluice_dpdk sluice_xdp_filter)
install(FILES ${filter} DESTINATION lib/sluice)
