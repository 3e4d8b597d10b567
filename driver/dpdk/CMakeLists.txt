# A module, so that only a job that asks for DPDK loads it. DPDK itself loads the drivers of its devices.
pkg_check_modules(DPDK REQUIRED IMPORTED_TARGET libdpdk)
add_library(sluice_dpdk MODULE
  device.cpp eal.cpp memif.cpp memif_job.cpp memif_port.cpp memif_seat.cpp module.cpp port.cpp port_driver.cpp
  udp_ports.cpp)
target_link_libraries(sluice_dpdk PRIVATE sluice_driver PkgConfig::DPDK Threads::Threads)
target_link_options(sluice_dpdk PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(sluice_dpdk PROPERTIES
  OUTPUT_NAME sluice-dpdk
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/sluice)
install(TARGETS sluice_dpdk LIBRARY DESTINATION lib/sluice)
