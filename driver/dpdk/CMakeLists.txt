# A module, so that only a job that asks for DPDK loads it. DPDK itself loads the drivers of its devices.
pkg_check_modules(DPDK REQUIRED IMPORTED_TARGET libdpdk)
pkg_check_modules(XDP REQUIRED IMPORTED_TARGET libbpf libxdp)
sluice_driver_module(dpdk
  SOURCES check.cpp device.cpp eal.cpp kernel_arp.cpp marking.cpp memif.cpp memif_job.cpp memif_port.cpp memif_seat.cpp
          module.cpp pcap_port.cpp pci.cpp port.cpp port_driver.cpp udp_ports.cpp xdp.cpp xdp_descriptors.cpp
          xdp_filter.cpp
  LINKS PkgConfig::DPDK PkgConfig::XDP Threads::Threads)

# The module looks for the XDP filter beside itself. libbpf reads the maps' types from what -g adds.
find_program(BPF_COMPILER NAMES clang-19 clang REQUIRED)
set(filter ${PROJECT_BINARY_DIR}/lib/sluice/xdp_filter.bpf.o)
add_custom_command(OUTPUT ${filter} DEPENDS xdp_filter.bpf.c
  COMMAND ${CMAKE_COMMAND} -E make_directory ${PROJECT_BINARY_DIR}/lib/sluice
  COMMAND ${BPF_COMPILER} -target bpf -O2 -g -Wall -idirafter /usr/include/${CMAKE_LIBRARY_ARCHITECTURE}
          -c ${CMAKE_CURRENT_SOURCE_DIR}/xdp_filter.bpf.c -o ${filter})
add_custom_target(sluice_xdp_filter DEPENDS ${filter})
add_dependencies(sluice_dpdk sluice_xdp_filter)
install(FILES ${filter} DESTINATION lib/sluice)
