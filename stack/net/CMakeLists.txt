sluice_layer(net SOURCES ethernet_port.cpp frames.cpp neighbours.cpp USES base driver)
