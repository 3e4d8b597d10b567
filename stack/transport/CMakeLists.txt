sluice_layer(transport
  SOURCES ack_tracker.cpp invariants.cpp link.cpp range_set.cpp receiver.cpp replay_window.cpp
          congestion/drain.cpp congestion/pacer.cpp congestion/swift.cpp 
          path/path.cpp path/path_mtu.cpp path/path_set.cpp path/spray.cpp
  USES security)
