sluice_layer(nic SOURCES daemon.cpp policy.cpp reception.cpp switch.cpp USES endpoint net driver)
