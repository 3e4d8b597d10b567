sluice_layer(transport SOURCES acknowledger.cpp congestion.cpp link.cpp path_mtu.cpp range_set.cpp USES security)
