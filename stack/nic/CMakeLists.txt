sluice_layer(nic SOURCES arp_rate_limiter.cpp closer.cpp daemon.cpp listener.cpp policy.cpp port_leases.cpp switch.cpp worker.cpp
             USES endpoint net driver)
sluice_fast_path(sluice_nic)
