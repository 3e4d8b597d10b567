sluice_layer(local SOURCES local_link.cpp local_peers.cpp USES core driver)
