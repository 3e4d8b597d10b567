sluice_layer(core
  SOURCES context.cpp core.cpp invariants.cpp loopback.cpp
          connection/candidates.cpp connection/connection.cpp connection/connection_manager.cpp connection/indirect_probe.cpp
          connection/shutdown.cpp
          peer/peer_table.cpp peer/stop_detector.cpp
          survey/activity.cpp survey/courier.cpp survey/survey.cpp survey/surveyor.cpp survey/trouble.cpp
  USES transport message)
