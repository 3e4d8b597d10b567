sluice_layer(core
  SOURCES context.cpp core.cpp invariants.cpp loopback.cpp
          connection/candidates.cpp connection/connection.cpp connection/connection_manager.cpp connection/indirect_probe.cpp
          connection/shutdown.cpp
          peer/peer_table.cpp peer/stop_detector.cpp
  USES transport message)
