sluice_layer(nic SOURCES arp_ration.cpp daemon.cpp policy.cpp port_leases.cpp reception.cpp switch.cpp USES endpoint net driver)
