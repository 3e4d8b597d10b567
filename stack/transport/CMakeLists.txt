sluice_layer(transport SOURCES ack_tracker.cpp congestion/swift.cpp link.cpp path/path_mtu.cpp range_set.cpp USES security)
