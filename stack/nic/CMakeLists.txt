sluice_layer(nic SOURCES arp_rate_limiter.cpp daemon.cpp policy.cpp port_leases.cpp listener.cpp switch.cpp USES endpoint net driver)
